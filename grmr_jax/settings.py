"""What all sections of the config have in common."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Precision = Literal["auto", "bfloat16", "float32"]
Rate = Annotated[float, Field(ge=0, lt=1)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def listed(value: object) -> object:
    """Where a list of names is wanted, one name or null will do."""
    return [] if value is None else [value] if isinstance(value, str) else value
