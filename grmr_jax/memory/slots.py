"""Attention over a fixed number of slots, which hold the latest turns' readings of the passage."""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float
from pydantic import Field

from grmr_jax.layers.attention import masked_softmax
from grmr_jax.layers.linear import Linear
from grmr_jax.memory.rule import Encoded, MemoryRule, Traces


class Slot(NamedTuple):
    passage: Float[Array, "*slots tokens width"]
    question: Float[Array, "*slots width"]
    filled: Bool[Array, "*slots"]


class Slotted(NamedTuple):
    slots: Slot  # The newest first.
    query: Float[Array, " width"]
    weights: Float[Array, " slots"]


class Slots(MemoryRule[Slotted]):
    def __init__(
        self, width: int, *, slots: Annotated[int, Field(gt=0, le=256)] = 4, rngs: nnx.Rngs
    ) -> None:
        self.ages = nnx.Param(jax.random.normal(rngs.params(), (slots, width)) / width**0.5)
        self.seek = Linear(width, width, rngs=rngs)
        self.recall = Linear(width, width, rngs=rngs)

    def start(self, encoded: Encoded) -> Slotted:
        count, one = self.ages.shape[0], Slot(encoded.states, encoded.summary, jnp.array(False))
        empty = jax.tree.map(lambda part: jnp.stack([jnp.zeros_like(part)] * count), one)
        return Slotted(empty, jnp.zeros_like(encoded.summary), jnp.zeros(count))

    def read(
        self, memory: Slotted, encoded: Encoded, question: Encoded
    ) -> Float[Array, "tokens width"]:
        weights = self._attention(memory.slots, question)
        return encoded.states + jnp.einsum("s,stw->tw", weights, memory.slots.passage)

    def write(self, memory: Slotted, passage: Encoded, question: Encoded) -> Slotted:
        weights = self._attention(memory.slots, question)
        query = question.summary + self.recall(weights @ memory.slots.question)
        newest = Slot(passage.states, question.summary, jnp.array(True))
        slots = jax.tree.map(_pushed, newest, memory.slots)
        return Slotted(slots, query, weights)

    def query(self, memory: Slotted) -> Float[Array, " width"]:
        return memory.query

    def traces(self, memory: Slotted) -> Traces:
        return {"slot_attention": memory.weights}

    def _attention(self, slots: Slot, question: Encoded) -> Float[Array, " slots"]:
        scores = (slots.question + self.ages[...]) @ self.seek(question.summary)
        return masked_softmax(scores, slots.filled)


def _pushed(newest: Array, queue: Array) -> Array:
    return jnp.stack([newest, *jnp.unstack(queue)[:-1]])
