"""From text to the scan reader's examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from grmr_jax.data.conversations import Answer, Kind, Turn
from grmr_jax.data.plan import Shape
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.pointer import KINDS
from grmr_jax.layers.shortlist import Decoding
from grmr_jax.layers.trees import stacked
from grmr_jax.readers.examples import Targets, pad
from grmr_jax.readers.scan.inputs import (
    ANSWER_PIECES,
    HISTORY_TURNS,
    QUESTION_PIECES,
    Choosing,
    Heard,
    History,
    Inputs,
    KeptReading,
    Passage,
    Question,
    Text,
)
from grmr_jax.text import sentences
from grmr_jax.text.pieces import Ids, Pieces, PieceTokenizer
from grmr_jax.text.spans import Offsets, evidence_span, tokens_within

NOTHING = np.zeros(0, np.int32)


class Document(NamedTuple):
    text: str
    pieces: Pieces
    lengths: Int[np.ndarray, " sentences"]

    @staticmethod
    def of(text: str, pieces: Pieces) -> "Document":
        return Document(text, pieces, sentences.sentence_lengths(text, pieces.offsets))

    @property
    def size(self) -> int:
        return len(self.pieces.ids)


class Exchange(NamedTuple):
    """A turn in word pieces. Without an answer, all but its question is empty."""

    turn: Turn
    question: Ids
    answer: Ids = NOTHING
    evidence: range = range(0)  # The tokens of the answer, or of the reason for a yes or a no.
    reading: KeptReading | None = None

    @staticmethod
    def of(turn: Turn, document: Document, tokenizer: PieceTokenizer, most: int) -> "Exchange":
        question = tokenizer.phrase(turn.question)[:most]
        if not (answer := turn.answer):
            return Exchange(turn, question)
        ids, offsets = document.pieces
        span = evidence_span(document.text, offsets, answer)
        evidence = range(span[0], span[1] + 1) if span else range(0)
        # A quotation is heard in the passage's own pieces, as the model's answers are.
        quotes = answer.end and document.text[answer.start : answer.end] == answer.text
        if answer.kind is Kind.SPAN and quotes:
            said = ids[tokens_within(offsets, answer.start or 0, answer.end or 0)]
        else:
            said = tokenizer.phrase(answer.text if answer.kind is Kind.SPAN else answer.kind.value)
        return Exchange(turn, question, said, evidence)

    def moved(self, tokens: int) -> "Exchange":
        start, stop = self.evidence.start, self.evidence.stop
        return self._replace(evidence=range(start + tokens, stop + tokens)) if stop else self

    @property
    def targets(self) -> Targets:
        span = (self.evidence[0], self.evidence[-1]) if self.evidence else None
        return Targets.of(self.turn.answer, span) if self.turn.answer else Targets()

    def heard(self) -> Heard:
        kind = (self.turn.answer or Answer("")).kind
        span = _bounds(self.evidence if kind is Kind.SPAN else range(0))
        kinds: Any = np.array([kind is each for each in KINDS])
        return Heard(text(self.answer, ANSWER_PIECES), span, kinds)

    def inputs(self, pieces: int, *, hears_given: bool) -> Question:
        hears: Any = np.bool_(hears_given)
        question = text(self.question, pieces)
        return Question(question, self.heard(), hears, _bounds(self.evidence), self.reading)


@dataclass(frozen=True)
class ScanExample:
    # Tokens that aren't read cost next to nothing, so few shapes are better than little padding.
    granularity: ClassVar[Shape] = Shape(tokens=512, turns=1, question_tokens=QUESTION_PIECES)
    has_many_shapes: ClassVar[bool] = True

    documents: tuple[Document, ...]  # Only training puts several in a row.
    exchanges: tuple[Exchange, ...]
    decoding: Decoding
    earlier: tuple[Exchange, ...] = ()
    hears_gold: bool = True

    @property
    def passage(self) -> str:
        return self.documents[0].text

    @property
    def turns(self) -> list[Turn]:
        return [each.turn for each in self.exchanges]

    @property
    def offsets(self) -> Offsets:
        return self.documents[0].pieces.offsets

    @property
    def targets(self) -> Int[np.ndarray, "turns 4"]:
        return np.array([each.targets for each in self.exchanges], np.int32)

    @property
    def shape(self) -> Shape:
        tokens = sum(each.size for each in self.documents)
        longest = max(QUESTION_PIECES, *(len(each.question) for each in self.exchanges))
        return Shape(tokens, len(self.exchanges), longest)

    def inputs(self, shape: Shape) -> Inputs:
        pieces, hears = shape.question_tokens, self.hears_gold
        questions = stacked(*(each.inputs(pieces, hears_given=hears) for each in self.exchanges))
        asked: Any = np.arange(shape.turns) < len(self.exchanges)
        return Inputs(
            passage(self.documents, shape.tokens),
            history(self.earlier),
            choosing(self.decoding),
            jax.tree.map(lambda leaf: pad(leaf, shape.turns), questions),
            asked,
        )

    def parts(self, turns: int) -> Iterator["ScanExample"]:
        """Each has that many turns at most, and starts with the gold history of those before."""
        for at in range(0, len(self.exchanges), turns):
            yield replace(
                self, exchanges=self.exchanges[at : at + turns], earlier=self.exchanges[:at]
            )


def text(ids: Ids, length: int) -> Text:
    return Text._make([pad(ids[:length], length), np.arange(length) < len(ids)])


def passage(documents: Sequence[Document], tokens: int) -> Passage:
    ids = np.concatenate([each.pieces.ids for each in documents])
    lengths = np.concatenate([each.lengths for each in documents])
    rows = -(-tokens // sentences.SHORTEST)
    if len(lengths) > rows:  # Each document may end with a short sentence.
        lengths = np.append(lengths[: rows - 1], lengths[rows - 1 :].sum(dtype=np.int32))
    numbers = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    return Passage._make([*text(ids, tokens), pad(numbers, tokens), pad(lengths, rows)])


def history(exchanges: Sequence[Exchange]) -> History:
    latest = [*[Exchange(Turn("", ""), NOTHING)] * HISTORY_TURNS, *exchanges][-HISTORY_TURNS:]
    return stacked(*(History(text(e.question, QUESTION_PIECES), e.heard()) for e in latest))


def choosing(decoding: Decoding) -> Choosing:
    bonus = np.array([0 if kind in decoding.kinds else MASKED for kind in KINDS], np.float32)
    bonus[KINDS.index(Kind.UNKNOWN)] -= decoding.unknown_threshold
    return Choosing._make([np.int32(decoding.max_tokens), bonus])


def _bounds(tokens: range) -> Any:
    return np.array([tokens.start, tokens.stop], np.int32)
