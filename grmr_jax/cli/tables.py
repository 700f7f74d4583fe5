"""The lab's tables: for a terminal, and as Markdown, CSV and JSON."""

import csv
import io
import json
import re
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from tabulate import tabulate

from grmr_jax.cli.display import printable
from grmr_jax.lab.compare import Line
from grmr_jax.lab.intervals import CONFIDENCE
from grmr_jax.lab.tracks import Standing, Table

_HEADINGS = (
    *("", "history", "seeds", "F1", "difference", f"{CONFIDENCE}% interval", "paper's F1"),
    "conversations trained on",
)


def comparison(lines: Sequence[Line], form: str) -> str:
    if form == "json":
        return json.dumps({"confidence": CONFIDENCE, "lines": [line._asdict() for line in lines]})
    if form == "csv":
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
            [Line._fields, *(map(_no_formula, line) for line in lines)]
        )
        return text.getvalue().rstrip("\n")
    sections = []
    for by, grouped in groupby(lines, attrgetter("by")):
        slices = [list(each) for _, each in groupby(grouped, attrgetter("slice"))]
        if by == "overall":
            sections.append(table(_HEADINGS, list(map(_summary, slices[0])), form))
        elif len(slices) > 1:
            headings = [f"F1 by {by}", *(f"{each[0].slice} ({each[0].turns})" for each in slices)]
            rows = [[own[0].name, *map(_mean, own)] for own in zip(*slices, strict=True)]
            if len(slices) > len(rows):  # The longer side goes down the page.
                headings, *rows = map(list, zip(headings, *rows, strict=True))
            sections.append(table(headings, rows, form))
    return "\n\n".join(sections)


def track_table(found: Table, split: str) -> str:
    def listed(title: str, standings: Sequence[Standing]) -> str:
        headings = title, *_HEADINGS[1:], "weights", "KB of carry", "ms a turn", "scores"
        return table(headings, list(map(_standing, standings)))

    parts = [listed(f"{found.track}, on {split}", found.standings)]
    if found.elsewhere:
        parts.append(listed("With other data or settings", found.elsewhere))
    return "\n\n".join(parts)


def _standing(standing: Standing) -> list[str]:
    cells = ["", "", ""]
    if cost := standing.cost:
        cells = [
            f"{cost.weights:,}",
            f"{cost.carry_bytes / 1024:,.0f}",
            f"{1e3 * cost.turn_seconds:.2f}",
        ]
    return [*_summary(standing.line), *cells, "recorded" if standing.is_recorded else "yours"]


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], form: str = "text") -> str:
    """Without its empty columns."""
    columns = [each for each in zip(headings, *rows, strict=True) if any(each[1:])]
    escape = _markdown_text if form == "markdown" else _one_line
    top, *body = ([escape(cell) for cell in row] for row in zip(*columns, strict=True))
    alignment = ["left", *["right"] * (len(top) - 1)]
    style = "github" if form == "markdown" else "simple"
    return tabulate(body, top, style, colalign=alignment, disable_numparse=True)


def _summary(line: Line) -> list[str]:
    difference = "" if line.difference is None else f"{line.difference:+.1f}"
    interval = "" if line.low is None else f"{line.low:+.1f} to {line.high:+.1f}"
    paper = "" if line.paper is None else f"{line.paper:g}"
    return [
        line.name,
        line.history or "",
        str(line.seeds),
        _mean(line),
        difference,
        interval,
        paper,
        str(line.trained_on or ""),
    ]


def _mean(line: Line) -> str:
    return f"{line.f1:.1f}" + ("" if line.spread is None else f" ± {line.spread:.1f}")


def _one_line(cell: str) -> str:
    return printable(cell).replace("\n", r"\n")


def _markdown_text(cell: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(cell))


def _no_formula(cell: Any) -> Any:
    """A spreadsheet would run a text that begins so."""
    if not isinstance(cell, str):
        return cell
    return "'" * _one_line(cell).lstrip().startswith(("=", "+", "-", "@")) + _one_line(cell)
