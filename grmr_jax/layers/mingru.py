"""A cell that is parallel over tokens: minGRU, from Feng et al., "Were RNNs All We Needed?"."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Affine = tuple[Array, Array]  # The map from a state h to factor * h + offset.


def mingru(gates: Float[Array, "tokens 2 gates"]) -> Float[Array, "tokens 2 hidden"]:
    """The gate doesn't see the state, so a token's update is affine, and updates compose."""
    write, candidate = jnp.split(gates, 2, axis=-1)
    write = jax.nn.sigmoid(write)
    # The tanh keeps states in an LSTM's range, which unscaled attention relies on.
    updates = 1 - write, write * jnp.tanh(candidate)
    if not jax.export.is_symbolic_dim(gates.shape[0]):
        return jax.lax.associative_scan(_compose, updates)[1]

    # An exported graph has no fixed length, so its updates are composed one after another.
    def step(before: Affine, update: Affine) -> tuple[Affine, Array]:
        return (composed := _compose(before, update)), composed[1]

    zeros = jnp.zeros(write.shape[1:])
    return jax.lax.scan(step, (zeros, zeros), updates)[1]


def _compose(first: Affine, then: Affine) -> Affine:
    return then[0] * first[0], then[0] * first[1] + then[1]
