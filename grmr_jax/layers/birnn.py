"""A recurrent layer that projects all its inputs at once, and runs both directions together."""

from collections.abc import Sequence
from typing import Literal

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from grmr_jax.layers.attention import Mixture
from grmr_jax.layers.bilstm import bilstm, mirror
from grmr_jax.layers.linear import drop_features, split_key, uniform
from grmr_jax.layers.lstm import gate_biases
from grmr_jax.layers.mingru import mingru
from grmr_jax.layers.products import product

Cell = Literal["lstm", "mingru"]
Loop = int | Literal["kernel"]  # The tokens in one pass of XLA's loop, or hopper.py in its place.
_GATES = {"lstm": 4, "mingru": 2}


def has_kernel(platform: str, dtype: DTypeLike, hidden: int) -> bool:
    """Whether hopper.py runs here. More units would not fit in the registers."""
    if platform != "cuda" or dtype != jnp.bfloat16 or hidden not in (64, 128):
        return False
    return jax.local_devices()[0].compute_capability == "9.0"


class BiRNN(nnx.Module):
    """Reads the concatenation of its input parts, whose widths are `widths`, both ways."""

    def __init__(
        self,
        widths: Sequence[int],
        *,
        hidden: int,
        dropout: float,
        dtype: DTypeLike,
        cell: Cell = "lstm",
        loop: Loop = 1,
        opening: float = 0.0,
        rngs: nnx.Rngs,
    ) -> None:
        """`opening` is added to the first biases of an LSTM's input and output gates."""
        self.dropout, self.dtype, self.loop = dropout, dtype, loop
        self.gates_each_way = _GATES[cell] * hidden
        gates = 2 * self.gates_each_way
        self.kernels = nnx.List([uniform((width, gates), hidden, rngs) for width in widths])
        self.recurrent = uniform((2, hidden, 4 * hidden), hidden, rngs) if cell == "lstm" else None
        self.bias = uniform((gates,), hidden, rngs)
        if cell == "lstm":
            self.bias[...] += jnp.tile(gate_biases(hidden, write=opening, keep=0, show=opening), 2)

    def __call__(
        self,
        *parts: Float[Array, "tokens _"] | Mixture,
        mask: Bool[Array, " tokens"],
        key: PRNGKeyArray | None,
    ) -> Float[Array, "tokens 2*hidden"]:
        keys = split_key(key, len(parts))
        gates = sum(map(self._project, parts, self.kernels, keys), self.bias[...])
        # A zero state stays zero under zero logits, so the backward pass crosses the padding
        # untouched and the cells need no mask.
        gates = (gates * mask[:, None]).reshape(*mask.shape, -1, self.gates_each_way)
        return self._recur(gates, mask).reshape(*mask.shape, -1)

    def _recur(
        self, gates: Float[Array, "tokens 2 gates"], mask: Bool[Array, " tokens"]
    ) -> Float[Array, "tokens 2 hidden"]:
        if self.recurrent is None:
            return mirror(mingru(mirror(gates)))
        if self.loop == "kernel":
            from grmr_jax.layers import hopper  # Pallas is slow to import.

            return hopper.bilstm(gates, self.recurrent[...])
        gates = gates.astype(self.dtype)  # The loop waits for them to come from main memory.
        unroll = 1 if jax.export.is_symbolic_dim(mask.size) else self.loop
        return bilstm(gates, self.recurrent[...], mask.sum(), self.dtype, unroll)

    def _project(
        self, part: Float[Array, "tokens width"] | Mixture, kernel: nnx.Param, key: Array | None
    ) -> Float[Array, "tokens gates"]:
        if isinstance(part, Mixture):
            return Mixture(part.weights, self._project(part.values, kernel, key)).mixed(self.dtype)
        return product("tw,wg->tg", drop_features(part, self.dropout, key), kernel[...], self.dtype)
