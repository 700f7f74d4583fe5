"""CoQA's layouts for data and for predictions."""

import json
import string
from collections.abc import Iterable, Iterator
from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from grmr_jax.data.conversations import Answer, Answered, Conversation, Dataset, Kind, Turn
from grmr_jax.data.records import Record, validated
from grmr_jax.files import AnyPath, read_json

KIND_TEXTS = {Kind.YES: "yes", Kind.NO: "no", Kind.UNKNOWN: "unknown"}
MAX_ANSWER_TOKENS = 15
SUFFIX = "json"  # Of a file of predictions.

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

    @property
    def rationale(self) -> tuple[int, int] | None:
        start, end = self.span_start, self.span_end
        return (start, end) if start is not None and end is not None and 0 <= start < end else None

    def fits(self, story: str) -> bool:
        if self.rationale is None:
            return True
        start, end = self.rationale
        if self.span_text is None:
            return end <= len(story)
        return end < 2**31 and story[start:end].split() == self.span_text.split()


class Story(Record):
    id: str
    story: str
    source: str | None = None
    questions: list[Question]
    answers: Annotated[list[Reply], BeforeValidator(lambda given: given or [])] = []
    additional_answers: Annotated[
        dict[str, list[Reply]], BeforeValidator(lambda given: given or {})
    ] = {}

    @model_validator(mode="after")
    def check(self) -> Self:
        asked = [question.turn_id for question in self.questions]
        if asked != sorted(set(asked)):
            raise ValueError(f"story {self.id!r} has its turns out of order: {asked}")
        for replies in filter(None, (self.answers, *self.additional_answers.values())):
            if [reply.turn_id for reply in replies] != asked:
                raise ValueError(f"the answers of story {self.id!r} don't match its turns")
        for reply in self.answers:  # The others' rationales are not used.
            if not reply.fits(self.story):
                raise ValueError(
                    f"in story {self.id!r}, the offsets of answer {reply.turn_id} don't mark its "
                    "span_text in the story. Mend them, or leave them out"
                )
        return self


class File(Record):
    data: list[Story]


class Prediction(Record):
    id: str
    turn_id: int
    answer: str


def turn_id(story: str | int, number: int) -> str:
    return f"{story}#{number}"


def kind_of(answer: str) -> Kind:
    return _KINDS.get(answer.strip(string.punctuation + string.whitespace).lower(), Kind.SPAN)


def parse(value: object, origin: object) -> Dataset:
    stories = validated(File, value, origin, "CoQA's layout").data
    return Dataset("coqa", tuple(map(_conversation, stories)))


def _conversation(story: Story) -> Conversation:
    annotators = list(filter(None, (story.answers, *story.additional_answers.values())))
    turns = (
        Turn(
            id=turn_id(story.id, question.turn_id),
            question=question.input_text,
            answer=_answer(replies[0]) if replies else None,
            references=tuple(reply.input_text for reply in replies),
        )
        for question, *replies in zip(story.questions, *annotators, strict=True)
    )
    source = "other" if story.source is None else story.source
    return Conversation(story.id, story.story, tuple(turns), _DOMAINS.get(source, source))


def _answer(reply: Reply) -> Answer:
    start, end = reply.rationale or (None, None)
    return Answer(reply.input_text, kind_of(reply.input_text), start, end)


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
