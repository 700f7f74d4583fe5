"""The scan over a conversation's turns."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

Memory = TypeVar("Memory")
Outputs = TypeVar("Outputs")


def scan_turns(
    turn: Callable[..., tuple[Memory, Outputs]],
    memory: Memory,
    turns: tuple[Any, ...],
    live: Bool[Array, " turns"],
) -> Outputs:
    """`lax.scan` of `turn(memory, *inputs)` that gives zeros, at no cost, where `live` is false.

    `live` must be the same for all conversations under `vmap`, or both branches would run.
    The backward pass computes each turn again from its memory. That takes a fraction of the
    space, and on a CPU no more time than storing and fetching the turn's activations.
    """
    turn = jax.checkpoint(turn, prevent_cse=False)

    def skip(memory: Memory, *inputs: Any) -> tuple[Memory, Outputs]:
        _, outputs = jax.eval_shape(turn, memory, *inputs)
        return memory, jax.tree.map(jnp.zeros_like, outputs)

    def step(memory: Memory, now: tuple[Array, tuple[Any, ...]]) -> tuple[Memory, Outputs]:
        is_live, inputs = now
        return jax.lax.cond(is_live, turn, skip, memory, *inputs)

    # Without this second checkpoint, the scan would store the weights that enter each `cond`.
    return jax.lax.scan(jax.checkpoint(step, prevent_cse=False), memory, (live, turns))[1]
