"""Any rule, told of the last answer: its span is marked in the passage that the next turn reads."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.linear import uniform
from grmr_jax.layers.pointer import KINDS, Logits
from grmr_jax.memory.rule import Encoded, MemoryRule, Traces, keyed

Key = PRNGKeyArray | None


class Heard(NamedTuple):
    inner: Any
    span: Float[Array, " tokens"]  # The chance that each token was in the last answer.
    kinds: Float[Array, " kinds"]


class WithFeedback(MemoryRule[Heard]):
    def __init__(self, inner: MemoryRule, width: int, *, rngs: nnx.Rngs) -> None:
        self.inner = inner
        self.span_mark = uniform((width,), 1, rngs)
        self.kind_marks = uniform((len(KINDS), width), width, rngs)

    def start(self, encoded: Encoded) -> Heard:
        return Heard(
            self.inner.start(encoded), jnp.zeros(encoded.mask.shape), jnp.zeros(len(KINDS))
        )

    def read(
        self, memory: Heard, encoded: Encoded, question: Encoded, key: Key = None
    ) -> Float[Array, "tokens width"]:
        marks = jnp.outer(memory.span, self.span_mark[...]) + memory.kinds @ self.kind_marks[...]
        return keyed(self.inner.read, key)(memory.inner, encoded, question) + marks

    def write(self, memory: Heard, passage: Encoded, question: Encoded, key: Key = None) -> Heard:
        return memory._replace(inner=keyed(self.inner.write, key)(memory.inner, passage, question))

    def query(self, memory: Heard) -> Float[Array, " width"]:
        return self.inner.query(memory.inner)

    def observe(self, memory: Heard, logits: Logits) -> Heard:
        return Heard(self.inner.observe(memory.inner, logits), *answer_chances(logits))

    def traces(self, memory: Heard) -> Traces:
        return self.inner.traces(memory.inner)


def answer_chances(logits: Logits) -> tuple[Float[Array, " tokens"], Float[Array, " kinds"]]:
    """That each token is in the answer, and that the answer is of each kind. No gradient passes."""
    kinds, start, end = jax.lax.stop_gradient((logits.kinds, logits.start, logits.end))
    start_total, end_total = (
        jnp.logaddexp(*map(jax.nn.logsumexp, (kinds, each))) for each in (start, end)
    )
    opens, closes = jnp.exp(start - start_total), jnp.exp(end - end_total)
    return opens.cumsum() * (closes.sum() - closes.cumsum() + closes), jnp.exp(kinds - start_total)


def gold_logits(own: Logits, answer: Int[Array, "2"]) -> Logits:
    """Logits that are sure of the gold answer: its start and end class plus one, or 0 for none."""
    start, end = answer - 1

    def sure(logits: Array, place: Array) -> Array:
        return jnp.where(start < 0, logits, jnp.where(jnp.arange(logits.size) == place, 0, MASKED))

    return own._replace(
        start=sure(own.start, start - len(KINDS)),
        end=sure(own.end, end - len(KINDS)),
        kinds=sure(own.kinds, start),
    )
