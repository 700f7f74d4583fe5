"""Checking the records of a data file, with messages that say where the fault is."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from grmr_jax import limits
from grmr_jax.errors import UserError
from grmr_jax.files import parse_json

T = TypeVar("T")


class Record(BaseModel):
    """Extra keys are ignored, and a number may stand for a text, as ids often do."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


@cache
def _adapter(schema: Any) -> TypeAdapter:
    return TypeAdapter(schema)


def validated(schema: type[T], value: object, origin: object, expected: str) -> T:
    try:
        return _adapter(schema).validate_python(value)  # type: ignore[arg-type]
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{step!r}]" for step in fault["loc"]) or "the top level"
        cause = fault["msg"].removeprefix("Value error, ")
        raise UserError(f"{origin}, at {place}: {cause}. Expected {expected}.") from error


def validated_lines(schema: type[T], text: str, origin: object, expected: str) -> Iterator[T]:
    """The records of JSON Lines. Only a line feed ends a line: a JSON text may hold U+2028."""
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            place = f"{origin}, line {number}"
            yield validated(schema, parse_json(line, place), place, expected)


def require_text(text: object, what: str, limit: limits.Limit = limits.QUESTION) -> None:
    if not isinstance(text, str):
        raise UserError(f"{what} must be a str, and is a {type(text).__name__}.")
    limit.check(len(text), what)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UserError(
            f"{what} has half of a surrogate pair at character {error.start}. Remove it."
        ) from error


def require_passage(passage: str, what: str) -> None:
    require_text(passage, what, limits.PASSAGE)
    if not passage.strip():
        raise UserError(f"{what} is blank. Give the text that the questions are about.")


def require_unique(ids: Iterable[object], what: str, origin: object) -> None:
    for identifier, count in Counter(ids).items():
        if count > 1:
            raise UserError(f"{origin} holds {what} {identifier!r} {count} times. Keep one.")
