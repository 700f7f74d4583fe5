"""CoQA, QuAC and SQuAD as Hugging Face's `datasets` exports them, as their official records.

That library turns a list of records into a record of lists, renames keys, and numbers labels.
What doesn't have the expected form is passed on as it is, for the layout to name the fault.
"""

from itertools import zip_longest
from typing import Any

_YESNOS, _FOLLOWUPS = "ynx", "ynm"  # In the order of their class numbers.


def coqa_story(row: dict[str, Any]) -> dict[str, Any]:
    def turns(given: Any) -> Any:
        if not isinstance(listed := records(given), list):
            return listed
        return [turn(number, each) for number, each in enumerate(listed, start=1)]

    def turn(number: int, given: Any) -> Any:
        if not isinstance(given, dict):
            return {"turn_id": number, "input_text": given}
        offsets = {"span_start": given.get("answer_start"), "span_end": given.get("answer_end")}
        return {"turn_id": number, **offsets, **given}

    story = row | {key: turns(row[key]) for key in ("questions", "answers") if key in row}
    if isinstance(others := row.get("additional_answers"), dict):
        story["additional_answers"] = {name: turns(each) or [] for name, each in others.items()}
    return story


def quac_dialog(row: dict[str, Any]) -> dict[str, Any]:
    def spans(given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return records({"text": given.get("texts"), "answer_start": given.get("answer_starts")})

    def labels(key: str, names: str) -> Any:
        return _each(row.get(key), lambda n: names[n] if n in (0, 1, 2) and type(n) is int else n)

    columns = {
        "id": row.get("turn_ids"),
        "question": row.get("questions"),
        "answers": _each(records(row.get("answers")), spans),
        "orig_answer": _each(records(row.get("orig_answers")), spans),
        "yesno": labels("yesnos", _YESNOS),
        "followup": labels("followups", _FOLLOWUPS),
    }
    questions = records({key: each for key, each in columns.items() if each is not None})
    return {"id": row.get("dialogue_id"), "context": row.get("context"), "qas": questions}


def squad_paragraph(row: dict[str, Any]) -> dict[str, Any]:
    question = row | ({"answers": records(row["answers"])} if "answers" in row else {})
    return {"context": row.get("context"), "qas": [question]}


def records(columns: Any) -> Any:
    """A list of records, from a record of lists."""
    if isinstance(columns, dict):
        given = {key: each for key, each in columns.items() if each is not None}
        if all(isinstance(each, list) for each in given.values()):
            return [
                dict(zip(given, values, strict=True)) for values in zip_longest(*given.values())
            ]
        return given
    return columns


def _each(values: Any, convert: Any) -> Any:
    return list(map(convert, values)) if isinstance(values, list) else values
