"""The project's own layout for data and for predictions: JSON Lines, a conversation a line."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from grmr_jax.data import coqa
from grmr_jax.data.conversations import Answer, Answered, Conversation, Dataset, Kind, Turn
from grmr_jax.data.quac import CANNOTANSWER
from grmr_jax.data.records import Record, validated_lines
from grmr_jax.errors import UserError
from grmr_jax.files import AnyPath, read_text

KIND_TEXTS = coqa.KIND_TEXTS
MAX_ANSWER_TOKENS = coqa.MAX_ANSWER_TOKENS
SUFFIX = "jsonl"
EXAMPLE = '{"id": ..., "passage": ..., "turns": [{"question": ..., "answer": ...}]}'

Offset = Annotated[int, Field(ge=0, lt=2**31)]


def _several(value: object) -> object:
    return value if isinstance(value, list) else [] if value is None else [value]


class Exchange(Record):
    question: str
    answer: Annotated[list[str], BeforeValidator(_several)] = []  # The first is trained on.
    start: Offset | None = None
    end: Offset | None = None

    @model_validator(mode="after")
    def tidy(self) -> Self:
        given = filter(str.strip, self.answer)  # A blank is a place for an answer still to come.
        self.answer = ["unknown" if text == CANNOTANSWER else text for text in given]
        return self


class Line(Record):
    id: StrictInt | str
    passage: str
    turns: list[Exchange]
    domain: str = "other"

    @model_validator(mode="after")
    def check(self) -> Self:
        for number, turn in enumerate(self.turns, start=1):
            if not turn.answer or (turn.start, turn.end) == (None, None):
                continue
            text, (start, end) = turn.answer[0], _bounds(turn)
            marked = self.passage[start:end] if start >= 0 else ""
            if coqa.kind_of(text) is Kind.SPAN and (marked != text or end > len(self.passage)):
                raise ValueError(
                    f"the answer of turn {number} is {text!r}, but its offsets mark "
                    f"{marked[:80]!r}. Mend them, or leave them out"
                )
        return self


class Said(Record):
    question: str | None = None
    answer: str


class Prediction(Record):
    id: StrictInt | str
    turns: list[Said]


def parse(text: str, origin: object) -> Dataset:
    lines = validated_lines(Line, text, origin, f"a conversation a line: {EXAMPLE}")
    return Dataset("jsonl", tuple(map(_conversation, lines)))


def _conversation(line: Line) -> Conversation:
    turns = (
        Turn(
            id=coqa.turn_id(line.id, number),
            question=turn.question,
            answer=_answer(turn, line.passage) if turn.answer else None,
            references=tuple(turn.answer),
        )
        for number, turn in enumerate(line.turns, start=1)
    )
    return Conversation(line.id, line.passage, tuple(turns), line.domain)


def _answer(turn: Exchange, passage: str) -> Answer:
    text = turn.answer[0]
    if (kind := coqa.kind_of(text)) is not Kind.SPAN:
        has_rationale = turn.start is not None and turn.end is not None and turn.start < turn.end
        return Answer(text, kind, *_bounds(turn)) if has_rationale else Answer(text, kind)
    if (turn.start, turn.end) != (None, None):
        return Answer(text, kind, *_bounds(turn))
    # An answer that isn't there word for word is matched by F1, once the passage has tokens.
    whole_words = rf"(?<!\w){re.escape(text.strip())}(?!\w)"
    found = re.search(whole_words, passage) if text.strip() in passage else None
    return Answer(text, kind, *found.span()) if found else Answer(text, kind)


def _bounds(turn: Exchange) -> tuple[int, int]:
    """Either offset gives the other."""
    length = len(turn.answer[0])
    start = (turn.end or 0) - length if turn.start is None else turn.start
    return start, start + length if turn.end is None else turn.end


def parse_predictions(path: AnyPath, dataset: Dataset) -> Iterator[tuple[str, Answer]]:
    """Ids such as 1, 2, 3 recur from file to file, so any questions are compared too."""
    expected = 'predictions, a conversation a line: {"id": ..., "turns": [{"answer": ...}]}'
    questions = {turn.id: turn.question for turn in dataset.turns()}
    for record in validated_lines(Prediction, read_text(path), path, expected):
        for number, turn in enumerate(record.turns, start=1):
            asked = questions.get(key := coqa.turn_id(record.id, number))
            if asked and turn.question and asked.lower().split() != turn.question.lower().split():
                raise UserError(
                    f"{path}: turn {number} of {record.id!r} answers {turn.question!r}, but the "
                    f"data asks {asked!r}. Is it for another file?"
                )
            yield key, Answer(turn.answer)


def format_predictions(answered: Iterable[Answered]) -> Iterator[str]:
    for conversation, answers in answered:
        pairs = zip(conversation.turns, answers, strict=True)
        turns = [describe(turn.question, answer) for turn, answer in pairs]
        yield json.dumps({"id": conversation.id, "turns": turns}) + "\n"


def describe(question: str, answer: Answer) -> dict[str, object]:
    details = {name: getattr(answer, name, None) for name in ("kind", "start", "end", "score")}
    return {"question": question, "answer": answer.text, **details}
