"""QuAC's layouts for data and for predictions."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, starmap
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from grmr_jax.data.conversations import Answer, Answered, Conversation, Dataset, Kind, Turn
from grmr_jax.data.records import Record, validated, validated_lines
from grmr_jax.files import AnyPath, read_text

CANNOTANSWER = "CANNOTANSWER"
KIND_TEXTS = {Kind.UNKNOWN: CANNOTANSWER}
MAX_ANSWER_TOKENS = 35
SUFFIX = "jsonl"

_NUMBERED = re.compile(r"(?P<dialog>.*)_q#(?P<turn>[0-9]{1,9})")


def _unless_minus_one(offset: int | None) -> int | None:
    return None if offset == -1 else offset


class Span(Record):
    text: str
    answer_start: Annotated[int | None, AfterValidator(_unless_minus_one)] = None


class Question(Record):
    id: str
    question: str
    answers: list[Span] | None = None
    orig_answer: Span | None = None
    yesno: Literal["y", "n", "x"] | None = None
    followup: Literal["y", "m", "n"] | None = None

    @property
    def target(self) -> Span | None:
        return self.orig_answer or next(iter(self.answers or ()), None)


class Dialog(Record):
    id: str | None = None
    context: str
    qas: list[Question]

    @model_validator(mode="after")
    def check(self) -> Self:
        numbered = (_NUMBERED.fullmatch(question.id) for question in self.qas)
        for before, after in pairwise(filter(None, numbered)):
            if before["dialog"] == after["dialog"] and int(before["turn"]) > int(after["turn"]):
                raise ValueError(
                    f"{before[0]!r} stands before {after[0]!r}. Put the turns in order"
                )
        for question in self.qas:
            span = question.target
            if span is None or span.answer_start is None or span.text == CANNOTANSWER:
                continue
            if span.answer_start < 0 or not self.context.startswith(span.text, span.answer_start):
                raise ValueError(
                    f"the answer to {question.id!r} isn't at its answer_start. Mend that, or leave "
                    "it out"
                )
        return self


class Article(Record):
    paragraphs: list[Dialog]


class File(Record):
    data: list[Article]


class Prediction(Record):
    qid: list[str]
    best_span_str: list[str]
    yesno: list[str | None] = []
    followup: list[str | None] = []

    @model_validator(mode="after")
    def check(self) -> Self:
        self.yesno = self.yesno or [None] * len(self.qid)
        self.followup = self.followup or [None] * len(self.qid)
        if not len(self.qid) == len(self.best_span_str) == len(self.yesno) == len(self.followup):
            raise ValueError("the lists differ in length")
        return self


def parse(value: object, origin: object) -> Dataset:
    articles = validated(File, value, origin, "QuAC's layout").data
    dialogs = (dialog for article in articles for dialog in article.paragraphs)
    return Dataset("quac", tuple(starmap(_conversation, enumerate(dialogs))))


def _conversation(number: int, dialog: Dialog) -> Conversation:
    passage = dialog.context.removesuffix(f" {CANNOTANSWER}")
    first = dialog.qas[0].id if dialog.qas else f"no question {number}"
    name = f"dialog of {first}" if dialog.id is None else dialog.id
    return Conversation(name, passage, tuple(map(_turn, dialog.qas)))


def _turn(question: Question) -> Turn:
    span = question.target
    if span is None:
        return Turn(question.id, question.question)
    kind = Kind.UNKNOWN if span.text == CANNOTANSWER else Kind.SPAN
    start = span.answer_start if kind is Kind.SPAN else None
    end = None if start is None else start + len(span.text)
    answer = Answer(span.text, kind, start, end, question.yesno, question.followup)
    references = tuple(reference.text for reference in question.answers or [span])
    return Turn(question.id, question.question, answer, references)


def parse_predictions(path: AnyPath, _dataset: Dataset) -> Iterator[tuple[str, Answer]]:
    expected = "QuAC predictions: a line for each dialog, with the lists qid and best_span_str"
    for record in validated_lines(Prediction, read_text(path), path, expected):
        columns = record.qid, record.best_span_str, record.yesno, record.followup
        for qid, text, yesno, followup in zip(*columns, strict=True):
            yield qid, Answer(text, yesno=yesno, followup=followup)


def format_predictions(answered: Iterable[Answered]) -> Iterator[str]:
    for dialog, answers in answered:
        record = {
            "qid": [turn.id for turn in dialog.turns],
            "best_span_str": [answer.text for answer in answers],
            "yesno": [answer.yesno for answer in answers],
            "followup": [answer.followup for answer in answers],
        }
        if answers:  # The official scorer takes the dialog's id from its first question.
            yield json.dumps(record) + "\n"
