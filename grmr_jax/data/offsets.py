"""Where an answer stands in its passage: checking the offsets given, and finding those missing."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

from grmr_jax.data.conversations import Conversation, Dataset, Kind

Span = tuple[int, int]

SLACK = 3  # Characters by which an offset may miss, as when an answer was trimmed afterwards.
_CANDIDATES = 1000
_PLAIN = str.maketrans("\u2018\u2019`\u201c\u201d\u2010\u2013\u2014\u2212", "'''\"\"----")
# Scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer, Japanese and Chinese.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(rf"{_LETTER}+|[{_UNSPACED}]")
_WITHIN_A_WORD = re.compile(
    rf"(?<={_LETTER}){_LETTER}|(?<=\d)[.,:/]\d|(?<=\d[.,:/])\d|(?<={_LETTER})['\u2019]t\b"
)
_WITHIN_A_COMPOUND = re.compile(rf"(?<={_LETTER})-{_LETTER}|(?<={_LETTER}[-'\u2019]){_LETTER}")
SENTENCE_END = re.compile(r"""[.!?]["'\u201d\u2019)]*\s|[\u3002\uff01\uff1f]|\n\s*\n""")


class Placed(NamedTuple):
    dataset: Dataset
    ambiguous: list[str]  # The ids of turns whose answer stands in several places,
    not_found: list[str]  # and of those whose answer stands in none.


def fitted(passage: str, text: str, start: int) -> Span | None:
    """Where `text` stands at `start`, but for case, spaces, the form of accents and of quotes."""
    if start >= 0 and passage.startswith(text, start):
        return start, start + len(text)
    wanted = _folded(text)
    for first in sorted(range(start - SLACK, start + SLACK + 1), key=lambda at: abs(at - start)):
        if not (wanted and 0 <= first < len(passage) and _fold(passage[first])):
            continue
        end, matched = first, 0
        while end < len(passage) and matched < len(wanted):
            if not wanted.startswith(folded := _fold(passage[end]), matched):
                break
            end, matched = end + 1, matched + len(folded)
        if matched == len(wanted):
            return first, end
    return None


def place_answers(dataset: Dataset) -> Placed:
    """Give offsets to the answers that have none, where the passage holds them word for word."""
    ambiguous, not_found = list[str](), list[str]()

    def placed(conversation: Conversation) -> Conversation:
        passage, turns, before = conversation.passage, [], 0
        for turn in conversation.turns:
            answer = turn.answer
            if answer and answer.kind is Kind.SPAN and answer.start is None:
                if spans := occurrences(passage, answer.text):
                    start, end = _likeliest(passage, spans, turn.question, answer.text, before)
                    turn = replace(turn, answer=(answer := replace(answer, start=start, end=end)))
                if len(spans) != 1:
                    (ambiguous if spans else not_found).append(turn.id)
            if answer and answer.start is not None:
                before = answer.start
            turns.append(turn)
        return replace(conversation, turns=tuple(turns))

    conversations = tuple(map(placed, dataset.conversations))
    return Placed(Dataset(dataset.layout, conversations), ambiguous, not_found)


def occurrences(passage: str, text: str) -> list[Span]:
    """Those of the text as whole words and numbers, in any case and with any spaces."""
    for sought in dict.fromkeys([text.strip(), text.strip().rstrip(".!")]):
        whole = [
            span for span in _found(passage, sought) if not _cuts(_WITHIN_A_WORD, passage, span)
        ]
        if whole:
            return [span for span in whole if not _cuts(_WITHIN_A_COMPOUND, passage, span)] or whole
    return []


def sentence_starts(passage: str) -> list[int]:
    return [0, *(found.end() for found in SENTENCE_END.finditer(passage))]


def _found(passage: str, text: str) -> Iterator[Span]:
    if words := text.translate(_PLAIN).split():
        pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
        yield from (each.span() for each in pattern.finditer(_plain(passage)))


def _cuts(within: re.Pattern[str], passage: str, span: Span) -> bool:
    """Whether the span starts or ends inside something. An accent is a part of its letter."""
    accents = (unicodedata.category(each)[0] == "M" for each in passage[span[1] :][:1])
    return any(within.match(passage, edge) for edge in span) or any(accents)


def _likeliest(passage: str, spans: list[Span], question: str, answer: str, before: int) -> Span:
    """`before` is where the last answer started. The weights were fitted to CoQA's rationales."""
    if len(spans) == 1:
        return spans[0]
    (starts, sentences, counts), asked = _sentences(passage), _stems(question) - _stems(answer)

    def merit(span: Span) -> float:
        number = bisect_right(starts, span[0]) - 1
        shared = sum(1 / counts[stem] for stem in asked & sentences[number])
        ahead = number - (bisect_right(starts, before) - 1)
        return (
            2.5 * shared  # Rare words of the question in its sentence.
            - 0.85 * math.log(1 + abs(ahead))  # A conversation moves in small steps,
            - 0.8 * (ahead < 0)  # and mostly forward.
            + 0.85 * (span == spans[0])
            + 1.3 * (passage[slice(*span)] == answer.strip())  # In the same case.
        )

    return max(islice(spans, _CANDIDATES), key=merit)


@lru_cache(maxsize=1)
def _sentences(passage: str) -> tuple[list[int], list[set[str]], Counter[str]]:
    """Where each starts, its words, and in how many each word stands."""
    starts = sentence_starts(passage)
    sentences = [_stems(passage[a:b]) for a, b in zip(starts, [*starts[1:], None], strict=True)]
    return starts, sentences, Counter(stem for each in sentences for stem in each)


def _stems(text: str) -> set[str]:
    return {word[:5] for word in _WORD.findall(text.lower())}


@lru_cache(maxsize=1)
def _plain(passage: str) -> str:
    return passage.translate(_PLAIN)


def _folded(text: str) -> str:
    return "".join(map(_fold, text))


@cache
def _fold(character: str) -> str:
    parts = unicodedata.normalize("NFKD", character).casefold().translate(_PLAIN)
    return "".join(c for c in parts if not c.isspace() and unicodedata.category(c) != "Cf")
