"""Answering whole conversations with a reader's own answers as their history."""

from collections.abc import Callable, Sequence

from grmr_jax.inference.decoding import Choice
from grmr_jax.progress import progress
from grmr_jax.readers.bert.windows import Transcript, report_cuts
from grmr_jax.readers.examples import Example


def converse(
    transcripts: Sequence[Transcript],
    predict: Callable[[Sequence[Example]], dict[str, Choice]],
    unknown_threshold: float,
) -> dict[str, Choice]:
    """All first questions are answered together, then all second ones, and so on."""
    choices: dict[str, Choice] = {}
    longest = max(len(each.conversation.turns) for each in transcripts)
    for number in progress(range(longest), "Conversing", "turns", leave=False):
        asked = [
            (each, turn) for each in transcripts for turn in each.conversation.turns[number:][:1]
        ]
        choices |= predict([window for each, turn in asked for window in each.windows(turn)])
        for transcript, turn in asked:
            transcript.record(turn, choices[turn.id].answer(unknown_threshold))
    report_cuts(transcripts)
    return choices
