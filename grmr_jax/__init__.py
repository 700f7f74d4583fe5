"""Conversational question answering in JAX and Flax."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from grmr_jax.errors import UserError

if TYPE_CHECKING:
    from grmr_jax.dialogs.reader import Reader

__all__ = ["UserError", "load"]


def load(model: str | PathLike[str], settings: dict[str, Any] | None = None) -> "Reader":
    """Open a run's folder or a bundle. `settings` are those that `--set` could change."""
    from grmr_jax.dialogs.reader import Reader  # Importing the package alone loads no JAX.
    from grmr_jax.runs.trained import Trained

    return Reader(Trained(model, settings))
