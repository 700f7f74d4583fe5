"""QuAC's layouts for data and for predictions."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Literal, Self

from pydantic import model_validator

from grmr_jax.data.conversations import Answer, Answered, Conversation, Dataset, Kind, Turn
from grmr_jax.data.records import Faults, Record, Row
from grmr_jax.data.rows import read_records
from grmr_jax.data.squad import Span
from grmr_jax.locations import AnyPath

CANNOTANSWER = "CANNOTANSWER"
KIND_TEXTS = {Kind.UNKNOWN: CANNOTANSWER}
MAX_ANSWER_TOKENS = 35
EXPECTED = "QuAC's layout"
SUFFIX = "jsonl"
WRITTEN = r'\{"qid": \[.*\], "best_span_str": \[.*\], "yesno": \[.*\], "followup": \[.*\]\}'

NUMBERED = re.compile(r"(?P<dialog>.*)_q#(?P<turn>[0-9]{1,9})")


class Question(Record):
    id: str
    question: str
    answers: list[Span] | None = None
    orig_answer: Span | None = None
    is_impossible: bool | None = None  # As files that were converted for SQuAD's tools have it.
    yesno: Literal["y", "n", "x"] | None = None
    followup: Literal["y", "m", "n"] | None = None


class Dialog(Record):
    id: str | None = None
    context: str
    qas: list[Question]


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


def conversations(rows: Iterable[Row], faults: Faults) -> Iterator[Conversation]:
    for row, dialog in faults.each_validated(Dialog, rows):
        numbered = (NUMBERED.fullmatch(question.id) for question in dialog.qas)
        for before, after in pairwise(filter(None, numbered)):
            if before["dialog"] == after["dialog"] and int(before["turn"]) > int(after["turn"]):
                faults.append(f"{before[0]!r} stands before {after[0]!r}. Put the turns in order")
        passage = dialog.context.removesuffix(f" {CANNOTANSWER}")
        first = dialog.qas[0].id if dialog.qas else f"no question {row.number - 1}"
        name = f"dialog of {first}" if dialog.id is None else dialog.id
        turns = (_turn(question, dialog.context, faults) for question in dialog.qas)
        yield Conversation(name, passage, tuple(turns))


def _turn(question: Question, context: str, faults: Faults) -> Turn:
    spans = question.answers or [Span(text=CANNOTANSWER)] * bool(question.is_impossible)
    target = question.orig_answer or next(iter(spans), None)
    if target is None:
        return Turn(question.id, question.question)
    if target.text == CANNOTANSWER:
        answer = Answer(CANNOTANSWER, Kind.UNKNOWN)
    else:
        answer = target.answer(context, question.id, faults)
    answer = replace(answer, yesno=question.yesno, followup=question.followup)
    return Turn(question.id, question.question, answer, tuple(s.text for s in spans or [target]))


def parse_predictions(path: AnyPath, _dataset: Dataset) -> Iterator[tuple[str, Answer]]:
    expected = "QuAC predictions: a line for each dialog, with the lists qid and best_span_str"
    for record in read_records(Prediction, path, expected):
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
