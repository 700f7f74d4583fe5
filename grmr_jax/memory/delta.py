"""A matrix memory with a gated delta update, after Yang, Kautz and Hatamizadeh's Gated DeltaNet.

Each turn fades the matrix, and moves what it holds under one key toward a new value. The value is
the turn's whole reading of the passage and its question, so there is a matrix for each token.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float
from pydantic import PositiveInt

from grmr_jax.layers.linear import Linear
from grmr_jax.memory.rule import Encoded, MemoryRule, Traces

_GATE_BIASES = 3.0, 0.0  # At first, nearly all is kept.


class Matrix(NamedTuple):
    passage: Float[Array, "tokens key_width width"]
    question: Float[Array, "key_width width"]
    query: Float[Array, " width"]
    gates: Float[Array, "2"]


class Delta(MemoryRule[Matrix]):
    def __init__(self, width: int, *, key_width: PositiveInt = 4, rngs: nnx.Rngs) -> None:
        self.key_width = key_width
        self.seek = Linear(width, key_width, rngs=rngs)
        self.key = Linear(2 * width, key_width, rngs=rngs)
        self.gates = Linear(2 * width, 2, rngs=rngs)

    def start(self, encoded: Encoded) -> Matrix:
        tokens, width = encoded.states.shape
        shape = self.key_width, width
        return Matrix(jnp.zeros((tokens, *shape)), jnp.zeros(shape), jnp.zeros(width), jnp.zeros(2))

    def read(
        self, memory: Matrix, encoded: Encoded, question: Encoded
    ) -> Float[Array, "tokens width"]:
        return encoded.states + _recall(memory.passage, _unit(self.seek(question.summary)))

    def write(self, memory: Matrix, passage: Encoded, question: Encoded) -> Matrix:
        turn = passage.summary, question.summary
        key, gates = (
            _unit(self.key(*turn)),
            jax.nn.sigmoid(self.gates(*turn) + jnp.array(_GATE_BIASES)),
        )
        keep, rate = jnp.unstack(gates)

        def updated(stored: Array, value: Array) -> Array:
            error = value - keep * _recall(stored, key)
            return keep * stored + rate * key[:, None] * jnp.expand_dims(error, -2)

        query = question.summary + _recall(memory.question, _unit(self.seek(question.summary)))
        stored = updated(memory.passage, passage.states), updated(memory.question, question.summary)
        return Matrix(*stored, query, gates)

    def query(self, memory: Matrix) -> Float[Array, " width"]:
        return memory.query

    def traces(self, memory: Matrix) -> Traces:
        return {"keep_gate": memory.gates[0], "write_gate": memory.gates[1]}


def _recall(
    stored: Float[Array, "*tokens key_width width"], key: Float[Array, " key_width"]
) -> Float[Array, "*tokens width"]:
    return (key[:, None] * stored).sum(axis=-2)


def _unit(features: Float[Array, " key_width"]) -> Float[Array, " key_width"]:
    """Positive, so that before any training every question finds something."""
    positive = jax.nn.softplus(4 * features)
    return positive * jax.lax.rsqrt(positive @ positive + 1e-6)
