"""Conversational question answering in JAX and Flax."""

from grmr_jax.api import Run, compare, evaluate, export, load, score, train
from grmr_jax.errors import UserError

__all__ = ["Run", "UserError", "compare", "evaluate", "export", "load", "score", "train"]
