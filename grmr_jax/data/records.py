"""Checking the records of a data file, with messages that say where the fault is."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from grmr_jax.errors import UserError

T = TypeVar("T")


class Record(BaseModel):
    """Extra keys are ignored, and a number may stand for a text, as ids often do."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


def validated(schema: type[T], value: object, origin: object, expected: str) -> T:
    try:
        return TypeAdapter(schema).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{step!r}]" for step in fault["loc"]) or "the top level"
        cause = fault["msg"].removeprefix("Value error, ")
        raise UserError(f"{origin}, at {place}: {cause}. Expected {expected}.") from error


def require_unique(ids: Iterable[str], what: str, origin: object) -> None:
    for identifier, count in Counter(ids).items():
        if count > 1:
            raise UserError(f"{origin} holds {what} {identifier!r} {count} times. Keep one.")
