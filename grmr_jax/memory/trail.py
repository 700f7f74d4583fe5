"""A trail of the places that the conversation has been to, for questions that go on from there.

The other rules keep a state at each token, so a token learns nothing of an answer ten words away.
This one keeps only where each turn's attention lay, and tells every token how near that was.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from grmr_jax.layers.attention import MASKED, masked_softmax
from grmr_jax.layers.linear import Linear
from grmr_jax.layers.pointer import Logits
from grmr_jax.memory.rule import Encoded, MemoryRule, Traces

HEADS = 3  # Places that the rule finds in a reading. One more is that of the answer.
REACHES = 2, 8, 32, 128  # In tokens, before a place and after it.
FADE = 0.7


class Places(NamedTuple):
    latest: Float[Array, "tokens places"]
    earlier: Float[Array, "tokens places"]
    query: Float[Array, " width"]


class Trail(MemoryRule[Places]):
    def __init__(self, width: int, *, rngs: nnx.Rngs) -> None:
        self.notice = nnx.Param(jax.random.normal(rngs.params(), (HEADS, width)) / 4)
        self.recall = Linear(2 * (HEADS + 1) * 2 * len(REACHES), width, rngs=rngs)
        self.gate = Linear(width, width, rngs=rngs)

    def start(self, encoded: Encoded) -> Places:
        nowhere = jnp.zeros((encoded.mask.shape[0], HEADS + 1))
        return Places(nowhere, nowhere, jnp.zeros_like(encoded.summary))

    def read(
        self, memory: Places, encoded: Encoded, question: Encoded
    ) -> Float[Array, "tokens width"]:
        near = _within_reach(jnp.hstack([memory.latest, memory.earlier]))
        return encoded.states + 4 * jax.nn.sigmoid(self.gate(question.summary)) * self.recall(near)

    def write(self, memory: Places, passage: Encoded, question: Encoded) -> Places:
        noticed = masked_softmax(4 * self.notice[...] @ passage.states.T, passage.mask).T
        latest = jnp.hstack([noticed, jnp.zeros_like(noticed[:, :1])])
        return Places(latest, FADE * (memory.earlier + memory.latest), question.summary)

    def query(self, memory: Places) -> Float[Array, " width"]:
        return memory.query

    def observe(self, memory: Places, logits: Logits) -> Places:
        start = jax.lax.stop_gradient(logits.start)
        answer = masked_softmax(start, start > MASKED)
        return memory._replace(latest=jnp.hstack([memory.latest[:, :HEADS], answer[:, None]]))

    def traces(self, memory: Places) -> Traces:
        return {"noticed": memory.latest[:, :HEADS].mean(axis=1)}


def _within_reach(weights: Float[Array, "tokens places"]) -> Float[Array, "tokens features"]:
    """For each token and reach, the weight that lies that closely before it, and after it."""
    sums, last = jnp.cumsum(weights, axis=0), weights.shape[0] - 1
    tokens, parts = jnp.arange(last + 1), []
    for reach in REACHES:
        before = jnp.where(tokens[:, None] >= reach, sums[jnp.maximum(tokens - reach, 0)], 0)
        parts += [sums - before, sums[jnp.minimum(tokens + reach, last)] - sums]
    return jnp.hstack(parts)
