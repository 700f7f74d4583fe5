"""The paper's two gated memories (Eq. 3 and 8), and its ablations of them."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from grmr_jax.layers.linear import Linear
from grmr_jax.layers.lstm import PassingCell
from grmr_jax.memory.rule import Encoded, MemoryRule, Traces


class Gate(nnx.Module):
    """One number between 0 and 1, from the passage's and the question's summaries."""

    def __init__(self, width: int, *, bias: float = 0.0, rngs: nnx.Rngs) -> None:
        self.hidden = Linear(2 * width, width // 2, rngs=rngs)
        self.output = Linear(width // 2, 1, bias=bias, rngs=rngs)

    def __call__(
        self, passage: Float[Array, " width"], question: Float[Array, " width"]
    ) -> Float[Array, ""]:
        return jax.nn.sigmoid(self.output(jnp.tanh(self.hidden(passage, question))))[0]


class Gated(NamedTuple):
    started: Bool[Array, ""]
    passage: Float[Array, "tokens width"]  # c^P
    passage_summary: Float[Array, " width"]  # c^psum
    history: Float[Array, " width"]  # h^qsum
    cell: Float[Array, " width"]
    gates: Float[Array, "2"]  # The last turn's g of Eq. 3 and of Eq. 8.


class GatedMemory(MemoryRule[Gated]):
    def __init__(
        self,
        width: int,
        *,
        passage: Literal["gated", "ungated", "off"] = "gated",
        question: Literal["gated", "off"] = "gated",
        rngs: nnx.Rngs,
    ) -> None:
        self.keeps_passage = passage != "off"
        self.passage_gate = Gate(width, rngs=rngs) if passage == "gated" else None
        # Both start open, so that h^qsum is mostly the current question and not the first.
        self.question_gate = Gate(width, bias=2, rngs=rngs) if question == "gated" else None
        self.question_cell = PassingCell(width, rngs=rngs) if question == "gated" else None

    def start(self, encoded: Encoded) -> Gated:
        zeros = jnp.zeros_like(encoded.summary)
        return Gated(jnp.array(False), encoded.states, zeros, zeros, zeros, jnp.zeros(2))

    def read(
        self, memory: Gated, encoded: Encoded, question: Encoded
    ) -> Float[Array, "tokens width"]:
        kept = self._kept(memory, question)
        return kept * memory.passage + (1 - kept) * encoded.states  # c^P, Eq. 3

    def write(self, memory: Gated, passage: Encoded, question: Encoded) -> Gated:
        history, cell, renewed = question.summary, memory.cell, jnp.ones(())
        if self.question_gate and self.question_cell:
            proposal, next_cell = self.question_cell((memory.history, cell), question.summary)
            gate = self.question_gate(passage.summary, question.summary)
            blended = gate * proposal + (1 - gate) * memory.history  # h^qsum, Eq. 8
            history = jnp.where(memory.started, blended, history)
            cell = jnp.where(memory.started, next_cell, cell)
            renewed = jnp.where(memory.started, gate, renewed)
        gates = jnp.stack([self._kept(memory, question), renewed])
        return Gated(jnp.array(True), passage.states, passage.summary, history, cell, gates)

    def query(self, memory: Gated) -> Float[Array, " width"]:
        return memory.history

    def traces(self, memory: Gated) -> Traces:
        return {"passage_gate": memory.gates[0], "question_gate": memory.gates[1]}

    def _kept(self, memory: Gated, question: Encoded) -> Float[Array, ""]:
        """The weight of the remembered passage against the encoder's: none at the first turn."""
        if self.passage_gate:
            return memory.started * self.passage_gate(memory.passage_summary, question.summary)
        return memory.started * jnp.float32(self.keeps_passage)
