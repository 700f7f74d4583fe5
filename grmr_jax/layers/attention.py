"""Attention and pooling, for one sequence."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from grmr_jax.layers.products import product

# Finite, because a softmax over nothing but -inf has NaN gradients even behind `where`.
MASKED = -1e9


class Mixture(NamedTuple):
    """The result of attention, `weights @ values`, not yet multiplied out.

    A question has far fewer words than its states have features, so a layer that projects a
    mixture of them does much less work by projecting the values and mixing afterwards.
    """

    weights: Float[Array, "tokens words"]
    values: Float[Array, "words width"]

    def mixed(self, dtype: DTypeLike) -> Float[Array, "tokens width"]:
        return product("tm,mw->tw", self.weights, self.values, dtype)


def masked_softmax(
    scores: Float[Array, "*rows keys"], mask: Bool[Array, "*#rows keys"]
) -> Float[Array, "*rows keys"]:
    """Weights that sum to one over the unmasked keys, and are all zero where there is none."""
    return jax.nn.softmax(jnp.where(mask, scores, MASKED)) * mask


def attend(
    queries: Float[Array, "tokens width"],
    values: Float[Array, "words width"],
    mask: Bool[Array, " words"],
    dtype: DTypeLike,
) -> Mixture:
    """Dot-product attention in which the values are their own keys."""
    return Mixture(masked_softmax(product("tw,mw->tm", queries, values, dtype), mask), values)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def similarity(
    states: Float[Array, "tokens width"], dtype: DTypeLike
) -> Float[Array, "tokens tokens"]:
    """The dot product of every pair of states."""
    return product("tw,uw->tu", states, states, dtype)


@similarity.defjvp
def _similarity_jvp(
    dtype: DTypeLike, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    # The result is symmetric, so its derivative takes one product instead of two.
    half = product("tw,uw->tu", *tangents, primals[0].astype(dtype), dtype)
    return similarity(*primals, dtype), half + half.T


class Pool(nnx.Module):
    """A sequence as one vector: the sum of its states under learned weights."""

    def __init__(self, width: int, *, rngs: nnx.Rngs) -> None:
        self.scorer = nnx.Param(jax.random.normal(rngs.params(), (width,)) / width**0.5)

    def __call__(
        self, states: Float[Array, "tokens width"], mask: Bool[Array, " tokens"]
    ) -> Float[Array, " width"]:
        return masked_softmax(states @ self.scorer[...], mask) @ states
