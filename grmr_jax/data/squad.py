"""SQuAD's layouts for data and for predictions. Each question is a conversation of one turn."""

import json
from collections.abc import Iterable, Iterator

from grmr_jax.data.conversations import Answer, Answered, Conversation, Dataset, Kind, Turn
from grmr_jax.data.offsets import fitted
from grmr_jax.data.records import Faults, Record, Row, validated
from grmr_jax.files import read_json
from grmr_jax.locations import AnyPath

NO_ANSWER = ""
KIND_TEXTS = {Kind.UNKNOWN: NO_ANSWER}
MAX_ANSWER_TOKENS = 30
EXPECTED = "SQuAD's layout"
SUFFIX = "json"
WRITTEN = r'\{|\}|".*": ".*",?'


class Span(Record):
    text: str
    answer_start: int | None = None

    def answer(self, context: str, question: str, faults: Faults) -> Answer:
        """It has the passage's own text, where that differs in a harmless way."""
        if self.answer_start in (None, -1):
            return Answer(self.text)
        if span := fitted(context, self.text, self.answer_start or 0):
            return Answer(context[slice(*span)], Kind.SPAN, *span)
        faults.append(
            f"the answer to {question!r} isn't at its answer_start. Mend that, or leave it out"
        )
        return Answer(self.text)


class Question(Record):
    id: str | None = None
    question: str
    answers: list[Span] | None = None
    is_impossible: bool | None = None


class Paragraph(Record):
    context: str
    qas: list[Question]


def conversations(rows: Iterable[Row], faults: Faults) -> Iterator[Conversation]:
    paragraphs = (paragraph for _, paragraph in faults.each_validated(Paragraph, rows))
    asked = ((each.context, question) for each in paragraphs for question in each.qas)
    for number, (context, question) in enumerate(asked, start=1):
        name, answer, references = question.id or str(number), None, list[str]()
        if spans := [span for span in question.answers or () if span.text.strip()]:
            answer, references = spans[0].answer(context, name, faults), [s.text for s in spans]
        elif question.is_impossible or (question.is_impossible is None and question.answers == []):
            answer, references = Answer(NO_ANSWER, Kind.UNKNOWN), [NO_ANSWER]
        yield Conversation(name, context, (Turn(name, question.question, answer, (*references,)),))


def parse_predictions(path: AnyPath, _dataset: Dataset) -> Iterator[tuple[str, Answer]]:
    expected = 'SQuAD predictions: one JSON object of the form {"ID": "ANSWER"}'
    answers = validated(dict[str, str], read_json(path), path, expected)
    return ((name, Answer(text)) for name, text in answers.items())


def format_predictions(answered: Iterable[Answered]) -> Iterator[str]:
    yield "{"
    separator = "\n"
    for question, [answer] in answered:
        yield f"{separator}{json.dumps(question.id)}: {json.dumps(answer.text)}"
        separator = ",\n"
    yield "\n}\n"
