"""The scan over a conversation's turns."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from grmr_jax.layers.products import is_product

Remat = Literal["turn", "keep_products", "none"]

# What the backward pass finds stored of a turn. It computes the rest again, from the memory.
_STORED = {
    "turn": jax.checkpoint_policies.nothing_saveable,
    "keep_products": is_product,
}


def scan_turns[Memory, Outputs](
    turn: Callable[..., tuple[Memory, Outputs]],
    memory: Memory,
    turns: tuple[Any, ...],
    live: Bool[Array, " turns"],
    remat: Remat,
) -> Outputs:
    """`lax.scan` of `turn(memory, *inputs)` that gives zeros, at no cost, where `live` is false.

    `live` must be the same for all conversations under `vmap`, or both branches would run.
    """

    def checkpoint(function: Callable[..., Any]) -> Callable[..., Any]:
        if remat == "none":  # Even a policy that stores everything would run inner loops again.
            return function
        return jax.checkpoint(function, prevent_cse=False, policy=_STORED[remat])

    turn = checkpoint(turn)

    def skip(memory: Memory, *inputs: Any) -> tuple[Memory, Outputs]:
        _, outputs = jax.eval_shape(turn, memory, *inputs)
        return memory, jax.tree.map(jnp.zeros_like, outputs)

    def step(memory: Memory, now: tuple[Array, tuple[Any, ...]]) -> tuple[Memory, Outputs]:
        is_live, inputs = now
        return jax.lax.cond(is_live, turn, skip, memory, *inputs)

    # Without this second checkpoint, the scan would store the weights that enter each `cond`.
    return jax.lax.scan(checkpoint(step), memory, (live, turns))[1]


def turn_keys(key: PRNGKeyArray | None, live: Bool[Array, " turns"]) -> PRNGKeyArray | None:
    """A key for each turn, which doesn't depend on how many turns pad the batch."""
    if key is None:
        return None
    return jax.vmap(partial(jax.random.fold_in, key))(jnp.arange(len(live)))
