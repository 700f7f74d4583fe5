"""The breakdowns of a score: what each turn of a conversation is sliced by."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from grmr_jax.data import hard_probe, probe
from grmr_jax.data.conversations import Conversation

LAST_TURN = 15
_PRONOUNS = "he him his she her hers it its they them their theirs this these those else other"
_FUNCTION_WORDS = """
a about after also am an and any anyone anything are as at be been before but by can could did do
does for from had happen happened has have how in is kind like long many more much next no not of on
one ones or s so such t that the then there to was were what when where which who whom whose why
will with would
"""
_PROBES = {each.DOMAIN: each.distances for each in (probe, hard_probe)}


class Slicing(NamedTuple):
    values: Callable[[Conversation], Iterable[int | str | None]]  # None leaves a turn out.
    why_empty: str


def leans_on_history(question: str) -> bool:
    """Whether it has a pronoun, or no content word of its own."""
    words = set(re.findall(r"\w+", question.lower()))
    return bool(words & set(_PRONOUNS.split())) or words <= set(_FUNCTION_WORDS.split())


def _leaning(conversation: Conversation) -> Iterator[str]:
    for number, turn in enumerate(conversation.turns):
        yield "leans on it" if number and leans_on_history(turn.question) else "stands alone"


def _distances(conversation: Conversation) -> Iterable[int | None]:
    distances = _PROBES.get(conversation.domain)
    return distances(conversation) if distances else [None] * len(conversation.turns)


SLICINGS = {
    "overall": Slicing(lambda each: ["all"] * len(each.turns), ""),
    "history": Slicing(_leaning, "the English rule for it puts all questions on one side"),
    "turn": Slicing(
        lambda each: (min(number + 1, LAST_TURN) for number in range(len(each.turns))),
        "no conversation has two scored turns",
    ),
    "kind": Slicing(
        lambda each: (turn.answer.kind.value if turn.answer else None for turn in each.turns),
        "all gold answers are of one kind",
    ),
    "domain": Slicing(
        lambda each: [each.domain or None] * len(each.turns), "the data has fewer than two domains"
    ),
    "distance": Slicing(_distances, "only the probes' questions have distances to tell apart"),
}
