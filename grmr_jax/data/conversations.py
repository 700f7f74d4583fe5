"""The one data model. Every position is a character offset into the passage."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from pydantic import TypeAdapter

Layout = Literal["coqa", "quac", "squad1", "squad2", "jsonl"]

# QuAC's dialog acts. A label's place in its tuple is its class number.
YESNO = ("y", "n", "x")
FOLLOWUP = ("y", "m", "n")


class Kind(StrEnum):
    SPAN = "span"
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Answer:
    """A gold or predicted answer.

    A free-form gold answer need not be `passage[start:end]`: the offsets then mark its rationale.
    """

    text: str
    kind: Kind = Kind.SPAN
    start: int | None = None
    end: int | None = None
    yesno: str | None = None
    followup: str | None = None


@dataclass(frozen=True)
class ScoredAnswer(Answer):
    """A model's answer. A span is `passage[start:end]`, and the other kinds have no offsets."""

    score: float = 0.0  # Its share, from 0 to 1, of the probability of the model's best answers.
    alternatives: tuple["ScoredAnswer", ...] = ()  # The next best, if they were asked for.
    document: str | None = None  # In a dialog about several, the one that its offsets are in.


@dataclass(frozen=True)
class Turn:
    id: str  # Unique in its data set.
    question: str
    answer: Answer | None = None  # What is trained on.
    references: tuple[str, ...] = ()  # What is scored against. With none, it isn't scored.


@dataclass(frozen=True)
class Conversation:
    id: str | int
    passage: str
    turns: tuple[Turn, ...]
    domain: str = ""

    def signature(self) -> str:
        """It knows the conversation again under another id, in another layout, or cut short."""
        words = f"{self.passage} {self.turns[0].question}".split()
        return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Dataset:
    layout: Layout  # Decides the scorer and the format of predictions.
    conversations: tuple[Conversation, ...]

    def turns(self) -> Iterator[Turn]:
        return (turn for conversation in self.conversations for turn in conversation.turns)

    def with_turns(self) -> list[Conversation]:
        return [conversation for conversation in self.conversations if conversation.turns]

    def to_json(self) -> bytes:
        return TypeAdapter(Dataset).dump_json(self)

    @staticmethod
    def from_json(text: bytes) -> "Dataset":
        return TypeAdapter(Dataset).validate_json(text)

    def fingerprint(self) -> str:
        return hashlib.sha256(self.to_json()).hexdigest()


def chunked(conversations: Sequence[Conversation], size: int) -> list[Sequence[Conversation]]:
    return [conversations[at : at + size] for at in range(0, len(conversations), size)]


Predictions = Mapping[str, Answer]  # By the turn's id.
Answered = tuple[Conversation, Sequence[Answer]]  # An answer for each turn.


def own_answers(dataset: Dataset) -> list[str]:
    """Those of data that may be a user's, and longer than any limit that suits CoQA and QuAC."""
    own = dataset.turns() if dataset.layout not in ("coqa", "quac") else ()
    return [turn.answer.text for turn in own if turn.answer]
