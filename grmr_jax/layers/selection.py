"""Choosing a fixed number of a sequence's places."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from grmr_jax.layers.attention import MASKED


class Selection(NamedTuple):
    places: Int[Array, " count"]
    mask: Bool[Array, " count"]

    def into(
        self, whole: Float[Array, "places ..."], rows: Float[Array, "count ..."]
    ) -> Float[Array, "places ..."]:
        """`whole`, with these rows in the chosen places."""
        size = whole.shape[0]
        spare = jnp.concatenate([whole, jnp.zeros_like(rows[:1])])  # The padding goes there.
        return spare.at[jnp.where(self.mask, self.places, size)].set(rows)[:size]


def best_in_order(scores: Float[Array, " places"], count: int) -> Selection:
    """The places with the highest scores, in their own order.

    Of equal scores the earlier wins. Where too few are above MASKED, place 0 pads the end.
    """
    best, places = jax.lax.top_k(jnp.concatenate([scores, jnp.full(count, MASKED)]), count)
    earliest, _ = jax.lax.top_k(
        jnp.where(best > MASKED, -places.astype(jnp.float32), MASKED), count
    )
    real = earliest > MASKED
    return Selection(jnp.where(real, -earliest, 0.0).astype(jnp.int32), real)
