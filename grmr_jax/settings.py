"""What the config's sections and the stored headers have in common."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Precision = Literal["auto", "bfloat16", "float32"]
Rate = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(gt=0, le=10**9)]
Size = Annotated[int, Field(gt=0, le=2**16)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Section(Settings):
    """Each key's docstring is its entry in docs/reference.md."""

    model_config = ConfigDict(use_attribute_docstrings=True, coerce_numbers_to_str=True)


def listed(value: object) -> object:
    """Where a list of names is wanted, one name or null will do."""
    return [] if value is None else [value] if isinstance(value, str | int) else value
