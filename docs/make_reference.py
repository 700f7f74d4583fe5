"""Writes reference.md from the commands' options, the config's classes and the limits."""

import inspect
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from grmr_jax import limits
from grmr_jax.cli.main import main
from grmr_jax.readers.registry import SHIPPED
from grmr_jax.runs.config import Config, defaults

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """\
# Reference

`make docs` writes this page from the code. [Commands](commands.md) and [Settings](config.md)
explain MODEL, DATA, CONFIG and `--set`. Where the readers' defaults differ, the first is GRMR's."""


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = headings, ["---"] * len(headings), *rows
    cells = ((" ".join(cell.split()).replace("|", r"\|") for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def commands() -> Iterator[str]:
    yield "## Commands"
    for name, command in sorted(main.commands.items()):
        context = click.Context(command)
        usage = " ".join(command.collect_usage_pieces(context))
        yield f"### grmr {name}\n\n`grmr {name} {usage}`\n\n{inspect.cleandoc(command.help)}"
        flags = (each for each in command.params if isinstance(each, click.Option))
        options = (each.get_help_record(context) for each in flags)
        yield table(["option", "meaning"], ((f"`{form}`", text) for form, text in options))


def settings() -> Iterator[str]:
    yield "## Settings"
    for section in Config.model_fields:
        by_reader = {reader: getattr(defaults(reader), section) for reader in SHIPPED}
        for kind in dict.fromkeys(map(type, by_reader.values())):
            values = {k: v.model_dump(mode="json") for k, v in by_reader.items() if type(v) is kind}
            title = section if len(values) > 1 else f"{section}, {next(iter(values))}"
            yield f"### {title}\n\n{inspect.getdoc(kind)}"
            rows = (
                (f"`{section}.{key}`", default(key, values), meaning(field))
                for key, field in kind.model_fields.items()
                if key != "reader"
            )
            yield table(["key", "default", "meaning"], rows)


def default(key: str, by_reader: dict[str, dict]) -> str:
    shown = {
        name: f"`{json.dumps(each[key])}`".replace('"', "") for name, each in by_reader.items()
    }
    first, *_ = shown.values()
    return first + "".join(f", {name} {text}" for name, text in shown.items() if text != first)


def meaning(field: FieldInfo) -> str:
    text = field.description
    if get_origin(field.annotation) is Literal:
        text += f" One of {', '.join(f'`{each}`' for each in get_args(field.annotation))}."
    return text


def page() -> str:
    known = (each for each in vars(limits).values() if isinstance(each, limits.Limit))
    most = table(["what", "at most"], ((each.of, f"{each.most:,} {each.unit}") for each in known))
    return "\n\n".join([INTRODUCTION, *commands(), *settings(), "## Limits", most]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
