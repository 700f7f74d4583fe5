"""FlowQA's idea (Huang, Choi and Yih): an LSTM that runs over the turns at each passage token."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from grmr_jax.layers.lstm import LSTMCell, State
from grmr_jax.memory.rule import Encoded, MemoryRule, Traces


class Flowing(NamedTuple):
    tokens: State  # An output and a cell for each.
    questions: State
    query: Float[Array, " width"]


class Flow(MemoryRule[Flowing]):
    def __init__(self, width: int, *, rngs: nnx.Rngs) -> None:
        self.token_cell = LSTMCell(width, width, rngs=rngs)
        self.question_cell = LSTMCell(width, width, rngs=rngs)

    def start(self, encoded: Encoded) -> Flowing:
        states, summary = jnp.zeros_like(encoded.states), jnp.zeros_like(encoded.summary)
        return Flowing((states, states), (summary, summary), summary)

    def read(
        self, memory: Flowing, encoded: Encoded, question: Encoded
    ) -> Float[Array, "tokens width"]:
        flowed, _cells = memory.tokens
        return encoded.states + flowed

    def write(self, memory: Flowing, passage: Encoded, question: Encoded) -> Flowing:
        history, cell = self.question_cell(memory.questions, question.summary)
        tokens = self.token_cell(memory.tokens, passage.states)
        return Flowing(tokens, (history, cell), question.summary + history)

    def query(self, memory: Flowing) -> Float[Array, " width"]:
        return memory.query

    def traces(self, memory: Flowing) -> Traces:
        return {"flow": jnp.abs(memory.tokens[0]).mean(axis=-1)}
