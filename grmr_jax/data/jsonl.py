"""The project's own layout for data and for predictions: a conversation in each record."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, ValidationError

from grmr_jax import outputs
from grmr_jax.data import coqa
from grmr_jax.data.conversations import Answer, Answered, Conversation, Dataset, Kind, Turn
from grmr_jax.data.offsets import SLACK, fitted, place_answers
from grmr_jax.data.quac import CANNOTANSWER
from grmr_jax.data.records import Faults, Record, Row
from grmr_jax.data.rows import read_records
from grmr_jax.errors import UserError
from grmr_jax.files import is_stream, read_bytes, read_text
from grmr_jax.locations import AnyPath

KIND_TEXTS = coqa.KIND_TEXTS
MAX_ANSWER_TOKENS = coqa.MAX_ANSWER_TOKENS
EXPECTED = 'conversations such as {"passage": ..., "turns": [{"question": ..., "answer": ...}]}'
SUFFIX = "jsonl"
WRITTEN = r'\{"id": ("(\\.|[^"\\])*"|-?\d+), "turns": \[(\{"question": .*, "score": [^,]*\})?\]\}'

Offset = Annotated[int, Field(ge=-1, lt=2**31), AfterValidator(lambda at: None if at < 0 else at)]


def _several(value: object) -> object:
    return value if isinstance(value, list) else [] if value is None else [value]


def _in_own_words(answer: str) -> str:
    is_unknown = answer.strip(" \t\n.").upper() == CANNOTANSWER
    return KIND_TEXTS[Kind.UNKNOWN] if is_unknown else answer


Text = Annotated[str, AfterValidator(_in_own_words)]


class Exchange(Record):
    question: str
    answer: Annotated[list[Text], BeforeValidator(_several)] = []  # The first is trained on.
    start: Offset | None = None
    end: Offset | None = None


class Line(Record):
    id: StrictInt | str | None = None
    passage: str
    turns: list[Exchange]
    domain: str | None = None


class PredictedTurn(Record):
    question: str | None = None
    answer: Text


class Prediction(Record):
    id: StrictInt | str | None = None
    turns: list[PredictedTurn]


def conversations(rows: Iterable[Row], faults: Faults) -> Iterator[Conversation]:
    for row, line in faults.each_validated(Line, rows):
        name, turns = row.number if line.id is None else line.id, []
        for number, turn in enumerate(line.turns, start=1):
            # A blank is a place for an answer still to come.
            references, answer = tuple(filter(str.strip, turn.answer)), None
            if references and not (answer := _answer(references[0], turn, line.passage)):
                start, end = _bounds(references[0], turn)
                faults.append(
                    f"{row.place}: the answer of turn {number} is {references[0][:80]!r}, but its "
                    f"offsets mark {line.passage[max(start, 0) : end][:80]!r}. Mend them, or leave "
                    "them out"
                )
            turns.append(Turn(coqa.turn_id(name, number), turn.question, answer, references))
        domain = "other" if line.domain is None else line.domain
        yield Conversation(name, line.passage, tuple(turns), domain)


def _answer(text: str, turn: Exchange, passage: str) -> Answer | None:
    """None if its offsets mark something else."""
    start, end = _bounds(text, turn)
    if (kind := coqa.kind_of(text)) is not Kind.SPAN:
        has_rationale = None not in (turn.start, turn.end) and start < end
        return Answer(text, kind, start, end) if has_rationale else Answer(text, kind)
    if (turn.start, turn.end) == (None, None):
        return Answer(text)
    span = fitted(passage, text, start)
    if span and (turn.end is None or abs(span[1] - turn.end) <= SLACK):
        return Answer(passage[slice(*span)], kind, *span)
    return None


def _bounds(text: str, turn: Exchange) -> tuple[int, int]:
    """Either offset gives the other."""
    start = (turn.end or 0) - len(text) if turn.start is None else turn.start
    return start, start + len(text) if turn.end is None else turn.end


def parse_predictions(path: AnyPath, dataset: Dataset) -> Iterator[tuple[str, Answer]]:
    """Ids such as 1, 2, 3 recur from file to file, so any questions are compared too."""
    expected = 'predictions, a conversation a line: {"id": ..., "turns": [{"answer": ...}]}'
    questions = {turn.id: turn.question for turn in dataset.turns()}
    for place, record in enumerate(read_records(Prediction, path, expected), start=1):
        name = place if record.id is None else record.id
        for number, turn in enumerate(record.turns, start=1):
            asked = questions.get(key := coqa.turn_id(name, number))
            if asked and turn.question and asked.lower().split() != turn.question.lower().split():
                raise UserError(
                    f"{path}: turn {number} of {name!r} answers {turn.question!r}, but the "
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
    named = {"document": document} if (document := getattr(answer, "document", None)) else {}
    return {"question": question, "answer": answer.text, **details, **named}


def typed_answer(text: str, conversation: Conversation) -> Answer:
    """For the conversation's last question, as a data file without offsets would give it."""
    *earlier, last = conversation.turns
    said = _in_own_words(text.strip())
    if (kind := coqa.kind_of(said)) is not Kind.SPAN:
        return Answer(kind.value, kind)
    answered = replace(conversation, turns=(*earlier, replace(last, answer=Answer(said))))
    *_, placed = place_answers(Dataset("jsonl", (answered,))).dataset.turns()
    if not (answer := placed.answer) or answer.start is None:
        return Answer(said)
    return replace(answer, text=conversation.passage[answer.start : answer.end])


def as_record(conversation: Conversation) -> dict[str, object]:
    """A conversation with its answers, as a line of training data."""

    def exchange(question: str, answer: Answer) -> dict[str, object]:
        offsets = {} if answer.start is None else {"start": answer.start, "end": answer.end}
        return {"question": question, "answer": answer.text, **offsets}

    turns = [exchange(turn.question, turn.answer) for turn in conversation.turns if turn.answer]
    return {"passage": conversation.passage, "turns": turns}


def add_record(path: AnyPath, record: Mapping[str, object]) -> None:
    """As the last line of a file that is new, or that holds such records already."""

    def holds_records(path: AnyPath) -> bool:
        try:
            lines = filter(str.strip, read_text(path).split("\n"))
            return all(map(Line.model_validate_json, lines))
        except (UserError, ValidationError):
            return False

    outputs.require_replaceable(path, "file with a conversation on each line", holds_records)
    unended = not is_stream(path) and path.exists() and read_bytes(path)[-1:] not in b"\n"
    with path.open("ab") as file:
        file.write(("\n" * unended + json.dumps(record, ensure_ascii=False) + "\n").encode())
