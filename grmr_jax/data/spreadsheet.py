"""A spreadsheet's CSV, with a row for each turn, as conversations in the project's own layout."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from grmr_jax import limits
from grmr_jax.data.records import Faults, Row

_DELIMITERS = ",;\t|"
_TITLE_LINES = 10  # The most that may stand above the header.
_COLUMNS = {
    "id": r"id|(conversation|dialog|dialogue)(id)?",
    "passage": r"passage|context|story",
    "domain": r"domain",
    "turn": r"turn(id|number)?",
    "question": r"question",
    "answer": r"answer\d*",
    "start": r"(answer)?start",
    "end": r"(answer)?end",
}


class Header(NamedTuple):
    line: int  # From 1.
    delimiter: str
    columns: list[str | None]  # None for one that is ignored.


def has_header(text: str) -> bool:
    return not text.lstrip().startswith(("{", "[")) and _header(text) is not None


def conversations(text: str, faults: Faults) -> list[Row]:
    """Rows belong together by their id, or without one by following each other in one passage."""
    found: list[Row] = []
    by_id: dict[str, Row] = {}
    current, last_turns = None, dict[int, float]()
    for place, cells in _turns(text, faults):
        name, passage, turn = (
            cells.pop("id", None),
            cells.pop("passage", None),
            cells.pop("turn", 0),
        )
        if not (passage or cells):
            continue
        if name:
            current = by_id.get(name)
        elif current and (turn == 1 or _is_other(passage, current)):
            current = None
        if current is None:
            # A blank cell repeats the one above it, as a merged one does.
            above = found[-1].value["passage"] if found else ""
            record = {"id": name, "passage": passage or above, "turns": []}
            found.append(current := Row(len(found) + 1, f"the conversation from {place}", record))
            by_id[name] = current
        elif _is_other(passage, current):
            faults.append(f"{place}: {name!r} has another passage above. Give each its own id")
        if turn and turn <= last_turns.get(current.number, 0):
            faults.append(f"{place}: turn {turn:g} is out of order. Sort the rows by turn")
        last_turns[current.number] = turn
        if domain := cells.pop("domain", None):
            current.value["domain"] = domain
        if cells:
            current.value["turns"].append(cells)
    return found


def _is_other(passage: str | None, conversation: Row) -> bool:
    return passage is not None and passage.split() != conversation.value["passage"].split()


def _turns(text: str, faults: Faults) -> Iterator[tuple[str, dict[str, Any]]]:
    """The cells of each row that are not blank, by their columns."""
    header = _header(text)
    assert header
    named = [each for each in header.columns if each not in (None, "answer")]
    if twice := {each for each in named if named.count(each) > 1}:
        faults.append(f"line {header.line}: two columns stand for the {min(twice)}. Rename one")
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE.most))
    body = io.StringIO("".join(text.split("\n", header.line)[header.line :]))
    reader, line = (
        csv.reader(body, delimiter=header.delimiter, strict=True, skipinitialspace=True),
        header.line + 1,
    )
    try:
        for row in reader:
            place, line = f"line {line}", header.line + reader.line_num + 1
            if any(map(str.strip, row[len(header.columns) :])):
                faults.append(f"{place} has more cells than the header. Put its texts in quotes")
            elif _columns(row) != header.columns and (cells := _cells(header, row, place, faults)):
                yield place, cells
    except csv.Error as error:
        faults.append(f"line {line}: {error}. Within quotes, write a quote twice")


def _cells(header: Header, row: list[str], place: str, faults: Faults) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for column, cell in zip(header.columns, row, strict=False):
        if not (column and cell.strip()):
            continue
        if column == "answer":
            cells.setdefault(column, []).append(cell.strip())
        elif column == "turn":
            cells[column] = faults.validated(float, cell, f"{place}, the turn") or 0
        else:
            cells[column] = cell if column == "passage" else cell.strip()  # Offsets count spaces.
    return cells


def _header(text: str) -> Header | None:
    for number, line in enumerate(text[:100_000].split("\n")[: _TITLE_LINES + 1], start=1):
        for delimiter in _DELIMITERS:
            if {"passage", "question"} <= set(columns := _columns(line.split(delimiter))):
                return Header(number, delimiter, columns)
    return None


def _columns(titles: list[str]) -> list[str | None]:
    bare = (re.sub(r"[\W_]", "", title[:40]).lower() for title in titles)
    return [next((k for k, v in _COLUMNS.items() if re.fullmatch(v, each)), None) for each in bare]
