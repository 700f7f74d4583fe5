"""The contract between the decoder and a memory.

A rule is written for one conversation. It owns the memory, which may be any pytree of arrays
whose shapes stay the same. The decoder owns the scan over turns, batching, keys and padding.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from grmr_jax.layers.pointer import Logits

Traces = dict[str, Array]


class Encoded(NamedTuple):
    """A passage or a question. The states of its padding hold anything."""

    states: Float[Array, "tokens width"]
    summary: Float[Array, " width"]
    mask: Bool[Array, " tokens"]


class MemoryRule[Memory](nnx.Module):
    """Made as `Rule(width, rngs=rngs, **settings)`.

    The decoder calls `start` once, then the other methods in their order at every turn.
    If `read` or `write` has a parameter `key`, it gets a random one in training, and else None.
    """

    def start(self, encoded: Encoded) -> Memory:
        """The memory before the first question, given the passage encoder's output."""
        raise NotImplementedError

    def read(
        self, memory: Memory, encoded: Encoded, question: Encoded
    ) -> Float[Array, "tokens width"]:
        """The passage as the interaction layers will see it."""
        raise NotImplementedError

    def write(self, memory: Memory, passage: Encoded, question: Encoded) -> Memory:
        """The memory after the interaction layers have read the passage for this question."""
        raise NotImplementedError

    def query(self, memory: Memory) -> Float[Array, " width"]:
        """A summary of the questions so far, from which the answer's kind is chosen."""
        raise NotImplementedError

    def observe(self, memory: Memory, logits: Logits) -> Memory:
        """The memory after it has seen the turn's answer: its own, or gold if the run says so."""
        return memory

    def traces(self, memory: Memory) -> Traces:
        """Whatever is worth plotting about the turn. One named `loss` is added to its loss."""
        return {}


def keyed[Result](method: Callable[..., Result], key: PRNGKeyArray | None) -> Callable[..., Result]:
    """A rule's `read` or `write`, with a key of its own from the turn's if it asks for one."""
    if "key" not in inspect.signature(method).parameters:
        return method
    # Far above the numbers with which `split` makes the turn's other keys.
    number = 2**16 + (method.__name__ == "write")
    return partial(method, key=None if key is None else jax.random.fold_in(key, number))
