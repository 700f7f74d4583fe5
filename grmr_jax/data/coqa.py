"""CoQA's layouts for data and for predictions."""

import json
import string
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator

from grmr_jax.data.conversations import Answer, Answered, Conversation, Dataset, Kind, Turn
from grmr_jax.data.offsets import fitted
from grmr_jax.data.records import Faults, Record, Row, validated
from grmr_jax.files import read_json
from grmr_jax.locations import AnyPath

KIND_TEXTS = {Kind.YES: "yes", Kind.NO: "no", Kind.UNKNOWN: "unknown"}
MAX_ANSWER_TOKENS = 15
EXPECTED = "CoQA's layout"
SUFFIX = "json"  # Of a file of predictions,
WRITTEN = r'\[|\]|\{"id": ".*", "turn_id": -?\d+, "answer": ".*"\},?'  # and each of its lines.

_KINDS = {text: kind for kind, text in KIND_TEXTS.items()}
_DOMAINS = {
    "mctest": "children_stories",
    "gutenberg": "literature",
    "race": "mid-high_school",
    "cnn": "news",
}


class Question(Record):
    input_text: str
    turn_id: int


class Reply(Question):
    span_start: int | None = None
    span_end: int | None = None
    span_text: str | None = None


class Story(Record):
    id: str | None = None
    story: str
    source: str | None = None
    questions: list[Question]
    answers: Annotated[list[Reply], BeforeValidator(lambda given: given or [])] = []
    additional_answers: Annotated[
        dict[str, list[Reply]], BeforeValidator(lambda given: given or {})
    ] = {}


class Prediction(Record):
    id: str
    turn_id: int
    answer: str


def turn_id(story: str | int, number: int) -> str:
    return f"{story}#{number}"


def kind_of(answer: str) -> Kind:
    return _KINDS.get(answer.strip(string.punctuation + string.whitespace).lower(), Kind.SPAN)


def conversations(rows: Iterable[Row], faults: Faults) -> Iterator[Conversation]:
    for row, story in faults.each_validated(Story, rows):
        name = str(row.number) if story.id is None else story.id
        asked = [question.turn_id for question in story.questions]
        if asked != sorted(set(asked)):
            faults.append(f"story {name!r} has its turns out of order: {asked}")
        annotators = list(filter(None, (story.answers, *story.additional_answers.values())))
        if any([reply.turn_id for reply in replies] != asked for replies in annotators):
            faults.append(f"the answers of story {name!r} don't match its turns")
            annotators = [replies for replies in annotators if len(replies) == len(asked)]
        turns = (
            Turn(
                id=turn_id(name, question.turn_id),
                question=question.input_text,
                answer=_answer(replies[0], story.story, name, faults) if replies else None,
                references=tuple(reply.input_text for reply in replies),
            )
            for question, *replies in zip(story.questions, *annotators, strict=True)
        )
        source = "other" if story.source is None else story.source
        yield Conversation(name, story.story, tuple(turns), _DOMAINS.get(source, source))


def _answer(reply: Reply, story: str, name: str, faults: Faults) -> Answer:
    answer = Answer(reply.input_text, kind_of(reply.input_text))
    start, end, quoted = reply.span_start, reply.span_end, reply.span_text
    if start is None or end is None or not 0 <= start < end:
        return answer
    if quoted is None:
        rationale = (start, end) if end <= len(story) else None
    elif end < 2**31 and story[start:end].split() == quoted.split():
        rationale = start, end
    else:
        rationale = fitted(story, quoted, start) if abs(end - start - len(quoted)) < 9 else None
    if rationale is None:
        faults.append(
            f"in story {name!r}, the offsets of answer {reply.turn_id} don't mark its span_text. "
            "Mend them, or leave them out"
        )
        return answer
    return replace(answer, start=rationale[0], end=rationale[1])


def parse_predictions(path: AnyPath, _dataset: Dataset) -> Iterator[tuple[str, Answer]]:
    expected = "CoQA predictions: a JSON list of {id, turn_id, answer}"
    for record in validated(list[Prediction], read_json(path), path, expected):
        yield turn_id(record.id, record.turn_id), Answer(record.answer)


def format_predictions(answered: Iterable[Answered]) -> Iterator[str]:
    yield "["
    separator = "\n"
    for story, answers in answered:
        for turn, answer in zip(story.turns, answers, strict=True):
            number = int(turn.id.rpartition("#")[2])
            yield separator + json.dumps({"id": story.id, "turn_id": number, "answer": answer.text})
            separator = ",\n"
    yield "\n]\n"
