"""A matrix memory with a gated delta update, after Yang, Kautz and Hatamizadeh's Gated DeltaNet.

Each turn fades the matrix, and moves what it holds under one key toward a new value.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float
from pydantic import PositiveInt

from grmr_jax.layers.linear import Linear
from grmr_jax.memory.rule import Encoded, MemoryRule, Traces


class Matrix(NamedTuple):
    stored: Float[Array, "key_width width"]
    query: Float[Array, " width"]
    gates: Float[Array, "2"]


class Delta(MemoryRule[Matrix]):
    def __init__(self, width: int, *, key_width: PositiveInt = 16, rngs: nnx.Rngs) -> None:
        self.key_width = key_width
        self.seek = Linear(width, key_width, rngs=rngs)
        self.key = Linear(2 * width, key_width, rngs=rngs)
        self.value = Linear(2 * width, width, rngs=rngs)
        self.gates = Linear(2 * width, 2, rngs=rngs)
        self.scale = Linear(width, width, rngs=rngs)

    def start(self, encoded: Encoded) -> Matrix:
        zeros = jnp.zeros_like(encoded.summary)
        return Matrix(jnp.zeros((self.key_width, zeros.size)), zeros, jnp.zeros(2))

    def read(
        self, memory: Matrix, encoded: Encoded, question: Encoded
    ) -> Float[Array, "tokens width"]:
        recalled = self._recall(memory, question)
        return encoded.states * (1 + self.scale(recalled)) + recalled

    def write(self, memory: Matrix, passage: Encoded, question: Encoded) -> Matrix:
        turn = passage.summary, question.summary
        key, value = _unit(self.key(*turn)), self.value(*turn)
        gates = jax.nn.sigmoid(
            self.gates(*turn) + jnp.array([3.0, 0.0])
        )  # At first, keep nearly all.
        keep, rate = jnp.unstack(gates)
        faded = keep * memory.stored
        stored = faded + rate * jnp.outer(key, value - key @ faded)
        return Matrix(stored, question.summary + self._recall(memory, question), gates)

    def query(self, memory: Matrix) -> Float[Array, " width"]:
        return memory.query

    def traces(self, memory: Matrix) -> Traces:
        return {"keep_gate": memory.gates[0], "write_gate": memory.gates[1]}

    def _recall(self, memory: Matrix, question: Encoded) -> Float[Array, " width"]:
        return _unit(self.seek(question.summary)) @ memory.stored


def _unit(features: Float[Array, " key_width"]) -> Float[Array, " key_width"]:
    """Positive, so that before any training every question finds something."""
    positive = jax.nn.softplus(4 * features)
    return positive * jax.lax.rsqrt(positive @ positive + 1e-6)
