"""Small dense layers, their first weights, and dropout."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray


def uniform(shape: tuple[int, ...], fan: int, rngs: nnx.Rngs) -> nnx.Param:
    return nnx.Param(jax.random.uniform(rngs.params(), shape, minval=-1, maxval=1) / fan**0.5)


class Linear(nnx.Module):
    """An affine map of the concatenation of its inputs, in float32."""

    def __init__(self, width: int, outputs: int, *, bias: float = 0.0, rngs: nnx.Rngs) -> None:
        self.kernel = uniform((width, outputs), width, rngs)
        self.bias = nnx.Param(jnp.zeros(outputs) + bias)

    def __call__(self, *parts: Float[Array, "*rows _"]) -> Float[Array, "*rows outputs"]:
        return jnp.concatenate(parts, axis=-1) @ self.kernel[...] + self.bias[...]


def drop_features(
    states: Float[Array, "*tokens width"], rate: float, key: PRNGKeyArray | None
) -> Float[Array, "*tokens width"]:
    """Dropout with one mask for all positions. Without a key there is none."""
    if key is None or not rate:
        return states
    return states * (jax.random.bernoulli(key, 1 - rate, states.shape[-1:]) / (1 - rate))


def drop(
    values: Float[Array, "*shape"], rate: float, key: PRNGKeyArray | None
) -> Float[Array, "*shape"]:
    """Dropout of single elements. Without a key there is none."""
    if key is None or not rate:
        return values
    # Random bits are dear on a CPU, so an element gets 8, and the rate moves in steps of 1/256.
    # The four bytes of a word go to different rows, since a TPU would pad a last axis of 4 bytes.
    rows, *others = values.shape
    words = jax.random.bits(key, (-(-rows // 4), *others), jnp.uint32)
    shifts = jnp.arange(0, 32, 8, dtype=jnp.uint32).reshape(4, *[1] * values.ndim)
    cutoff = min(round(256 * rate), 255)
    kept = ((words >> shifts) & 255 >= cutoff).reshape(-1, *others)[:rows]
    return jnp.where(kept, values * (256 / (256 - cutoff)), 0)


def split_key(key: PRNGKeyArray | None, count: int) -> list[PRNGKeyArray | None]:
    return [None] * count if key is None else list(jax.random.split(key, count))
