"""What a rule recalls, straight into the pointer. No gradient then has to pass the encoder."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.linear import Linear
from grmr_jax.layers.pointer import Logits


class Steering(nnx.Module):
    def __init__(self, width: int, *, rngs: nnx.Rngs) -> None:
        self.hidden = Linear(2 * width, width, rngs=rngs)
        self.shifts = nnx.Param(jnp.zeros((2 * width + 1, 2)))

    def __call__(
        self,
        logits: Logits,
        recalled: Float[Array, "kept width"],
        question: Float[Array, " width"],
        chances: Float[Array, " kept"],
    ) -> Logits:
        """`chances` are the router's, as logs."""
        hidden = jax.nn.relu(self.hidden(recalled, jnp.broadcast_to(question, recalled.shape)))
        features = jnp.hstack([hidden / 4, recalled / 4, (chances - chances.max())[:, None]])
        start, end = (
            jnp.where(each > MASKED, each + shift, MASKED)
            for each, shift in zip(logits[:2], (features @ self.shifts[...]).T, strict=True)
        )
        return logits._replace(start=start, end=end)
