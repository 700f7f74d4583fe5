"""Checking the records of a data file, with messages that say where the fault is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, cast

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from grmr_jax import limits
from grmr_jax.errors import UserError

SHOWN = 5  # Faults or ids in one message.


class Row(NamedTuple):
    """One record of a file, as yet unchecked."""

    number: int  # From 1.
    place: str  # As a message names it.
    value: Any


class Record(BaseModel):
    """Extra keys are ignored, and a number may stand for a text, as ids often do."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


@cache
def _adapter(schema: Any) -> TypeAdapter:
    return TypeAdapter(schema)


class Faults(list[str]):
    """All that is wrong with a file, so that one message can tell of it."""

    def summary(self) -> str:
        if len(self) == 1:
            return f"{self[0]}."
        more = [f"and {len(self) - SHOWN:,} more"] * (len(self) > SHOWN)
        return "\n  ".join([f"{len(self):,} faults:", *self[:SHOWN], *more])

    def refuse(self, origin: object, expected: str) -> None:
        if self:
            end = "\n" if len(self) > 1 else " "
            raise UserError(f"{origin}: {self.summary()}{end}Expected {expected}.")

    def validated[T](self, schema: type[T], value: object, place: str = "") -> T | None:
        try:
            return _adapter(schema).validate_python(value)  # type: ignore[arg-type]
        except ValidationError as error:
            for fault in error.errors(include_url=False, include_input=False):
                keys = "".join(f"[{step!r}]" for step in fault["loc"])
                where = ", ".join(filter(None, (place, keys and f"at {keys}"))) or "the top level"
                self.append(f"{where}: {fault['msg'].removeprefix('Value error, ')}")
            return None

    def each_validated[T](self, schema: type[T], rows: Iterable[Row]) -> Iterator[tuple[Row, T]]:
        for row in rows:
            if (record := self.validated(schema, row.value, row.place)) is not None:
                yield row, record


def validated[T](schema: type[T], value: object, origin: object, expected: str) -> T:
    record = (faults := Faults()).validated(schema, value)
    faults.refuse(origin, expected)
    return cast(T, record)


def first_few(names: Sequence[object]) -> str:
    return ", ".join(map(repr, names[:SHOWN])) + " and more" * (len(names) > SHOWN)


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
    if twice := repeated(ids, what):
        raise UserError(f"{origin}: {Faults(twice).summary()}")


def repeated(ids: Iterable[object], what: str) -> list[str]:
    counts = Counter(ids).items()
    return [
        f"it holds {what} {name!r} {count} times. Keep one" for name, count in counts if count > 1
    ]
