"""Telling a file's layout from its records, and reading it as a data set."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

from grmr_jax import limits
from grmr_jax.data import coqa, datasets_library, jsonl, quac, rows, squad
from grmr_jax.data.conversations import Conversation, Dataset, Layout
from grmr_jax.data.records import Faults, Record, Row, repeated, require_passage, require_text
from grmr_jax.errors import UserError
from grmr_jax.locations import AnyPath

log = logging.getLogger(__name__)

LAYOUTS = {"coqa": coqa, "quac": quac, "squad1": squad, "squad2": squad, "jsonl": jsonl}

_ANSWER_KEYS = {
    *("answer", "answers", "additional_answers", "orig_answer", "orig_answers", "is_impossible"),
    *("start", "end", "yesno", "yesnos", "followup", "followups"),
}


class Article(Record):
    paragraphs: list[dict[str, Any]]


def read_file(path: AnyPath, *, answers: bool = True, layout: Layout | None = None) -> Dataset:
    """Without `answers`, those in the file are neither read nor checked."""
    dataset = read_sound_part(path, faults := Faults(), answers=answers, layout=layout)
    faults.refuse(path, LAYOUTS[dataset.layout].EXPECTED)
    return dataset


def read_sound_part(
    path: AnyPath, faults: Faults, *, answers: bool = True, layout: Layout | None = None
) -> Dataset:
    """Faulty offsets are left out, and so are conversations with worse faults."""
    contents = rows.read(path, faults)
    found, records, convert = _recognised(contents, faults, path)
    layout = layout or found
    if not answers:
        records = [row._replace(value=_without_answers(row.value)) for row in records]
    converted = (
        row._replace(value=convert(row.value)) if isinstance(row.value, dict) else row
        for row in records
    )
    conversations = tuple(_readable(LAYOUTS[layout].conversations(converted, faults), faults))
    faults += repeated_ids(dataset := Dataset(layout, conversations))
    return dataset


def repeated_ids(dataset: Dataset) -> list[str]:
    twice = repeated((each.id for each in dataset.conversations), "the conversation")
    return twice or repeated((turn.id for turn in dataset.turns()), "the question")


def require_readable(conversation: Conversation, what: str) -> None:
    require_text(f"{conversation.id}{conversation.domain}", f"{what}: the id or domain")
    require_passage(conversation.passage, f"{what}: the passage")
    limits.TURNS.check(len(conversation.turns), what)
    for number, turn in enumerate(conversation.turns, start=1):
        require_text(turn.id, f"{what}: the id of turn {number}")
        require_text(turn.question, f"{what}: question {number}")
        limits.REFERENCES.check(len(turn.references), f"{what}: turn {number}")
        for text in {*turn.references, turn.answer.text if turn.answer else ""}:
            require_text(text, f"{what}: answer {number}", limits.ANSWER)


def _readable(conversations: Iterator[Conversation], faults: Faults) -> Iterator[Conversation]:
    for each in conversations:
        try:
            require_readable(each, f"conversation {each.id!r}")
        except UserError as error:
            faults.append(str(error).removesuffix("."))
        else:
            yield each


def _recognised(
    contents: rows.Contents, faults: Faults, origin: object
) -> tuple[Layout, list[Row], Callable[[Any], Any]]:
    """The layout, the records that hold its passages, and what gives them its official form."""
    records = contents.rows
    for row in records:
        match row.value:
            case {"turns": _} | {"passage": _}:
                return "jsonl", records, dict
            case {"turn_ids": _}:
                return "quac", records, datasets_library.quac_dialog
            case {"story": _}:
                return "coqa", records, datasets_library.coqa_story
            case {"context": _, "question": _}:
                version = _squad_version(contents.version, [each.value for each in records])
                return version, records, datasets_library.squad_paragraph
            case {"paragraphs": _}:
                records = _paragraphs(records, faults)
                return _quac_or_squad(records, contents.version, origin), records, dict
            case {"context": _, "qas": _}:
                return _quac_or_squad(records, contents.version, origin), records, dict
    if not records:
        return "jsonl", records, dict
    raise UserError(
        f"{origin} is in no known layout. A record has a 'story' in CoQA's, and 'paragraphs' or a "
        f"'context' in QuAC's and SQuAD's. This project's own has {jsonl.EXPECTED}."
    )


def _paragraphs(articles: list[Row], faults: Faults) -> list[Row]:
    listed = (
        (f"{row.place}, paragraph {number}", paragraph)
        for row, article in faults.each_validated(Article, articles)
        for number, paragraph in enumerate(article.paragraphs, start=1)
    )
    return [Row(number, *each) for number, each in enumerate(listed, start=1)]


def _quac_or_squad(rows: list[Row], version: str, origin: object) -> Layout:
    """They have the same form, so only what one of them adds tells them apart."""
    paragraphs = _dicts([row.value for row in rows])
    questions = [question for each in paragraphs for question in _dicts(each.get("qas"))]
    if any(str(each.get("context")).endswith(quac.CANNOTANSWER) for each in paragraphs):
        return "quac"
    if any(map(_is_of_a_dialog, questions)):
        return "quac"
    if not (version or any("is_impossible" in each for each in questions)):
        if any("id" in each for each in paragraphs):
            return "quac"
        if len(questions) > len(paragraphs):
            log.warning(
                "%s is read as SQuAD, whose questions are independent. If its paragraphs are "
                "dialogs as in QuAC, give each an id. If not, give the file a version.",
                origin,
            )
    return _squad_version(version, questions)


def _is_of_a_dialog(question: dict[str, Any]) -> bool:
    return bool(
        question.keys() & {"orig_answer", "yesno", "followup"}
        or quac.NUMBERED.fullmatch(str(question.get("id")))
        or any(each.get("text") == quac.CANNOTANSWER for each in _dicts(question.get("answers")))
    )


def _squad_version(version: str, questions: list[Any]) -> Layout:
    def may_be_impossible(question: dict[str, Any]) -> bool:
        return (
            "is_impossible" in question or datasets_library.records(question.get("answers")) == []
        )

    is_second = version.lstrip("vV").startswith("2")
    return "squad2" if is_second or any(map(may_be_impossible, _dicts(questions))) else "squad1"


def _dicts(values: Any) -> list[dict[str, Any]]:
    return [each for each in values if isinstance(each, dict)] if isinstance(values, list) else []


def _without_answers(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _without_answers(each) for k, each in value.items() if k not in _ANSWER_KEYS}
    return list(map(_without_answers, value)) if isinstance(value, list) else value
