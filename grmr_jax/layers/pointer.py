"""What a reader says about one turn, and the layer that says it."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from grmr_jax.data.conversations import FOLLOWUP, YESNO, Kind
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.linear import Linear

# The answers that are no span. They compete with the tokens as further positions to point at.
KINDS = (Kind.YES, Kind.NO, Kind.UNKNOWN)


class Logits(NamedTuple):
    start: Float[Array, "*turns tokens"]
    end: Float[Array, "*turns tokens"]
    kinds: Float[Array, "*turns kinds"]
    yesno: Float[Array, "*turns 3"] | None = None
    followup: Float[Array, "*turns 3"] | None = None


class Pointer(nnx.Module):
    """Bilinear scores for the answer's first and last token, and linear ones for the rest."""

    def __init__(self, width: int, *, dialog_acts: bool, rngs: nnx.Rngs) -> None:
        self.start = Linear(width, width, rngs=rngs)
        self.end = Linear(width, width, rngs=rngs)
        self.kinds = Linear(2 * width, len(KINDS), rngs=rngs)
        self.yesno = Linear(2 * width, len(YESNO), rngs=rngs) if dialog_acts else None
        self.followup = Linear(2 * width, len(FOLLOWUP), rngs=rngs) if dialog_acts else None

    def __call__(
        self,
        states: Float[Array, "tokens width"],
        summary: Float[Array, " width"],
        mask: Bool[Array, " tokens"],
        *,
        pointing: Float[Array, " width"],
        query: Float[Array, " width"],
    ) -> Logits:
        return Logits(
            start=jnp.where(mask, states @ self.start(pointing), MASKED),
            end=jnp.where(mask, states @ self.end(pointing), MASKED),
            kinds=self.kinds(summary, query),
            yesno=self.yesno(summary, query) if self.yesno else None,
            followup=self.followup(summary, query) if self.followup else None,
        )
