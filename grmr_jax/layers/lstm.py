"""LSTMs for one sequence, arranged so that the token loop does as little as it can."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from grmr_jax.layers.attention import Mixture
from grmr_jax.layers.linear import Linear, drop_features, split_key, uniform
from grmr_jax.layers.products import product

State = tuple[Float[Array, "*directions hidden"], Float[Array, "*directions hidden"]]


def lstm_update(
    gates: Float[Array, "*directions gates"], cell: Float[Array, "*directions hidden"]
) -> State:
    """The next output and cell, from the input, forget, candidate and output gates' logits."""
    # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one vectorised tanh serves all four gates.
    scale = jnp.repeat(jnp.array([0.5, 0.5, 1.0, 0.5]), cell.shape[-1])
    write, keep, candidate, show = jnp.split(jnp.tanh(gates * scale), 4, axis=-1)
    cell = (1 + keep) / 2 * cell + (1 + write) / 2 * candidate
    return (1 + show) / 2 * jnp.tanh(cell), cell


class LSTMCell(nnx.Module):
    def __init__(self, width: int, hidden: int, *, rngs: nnx.Rngs) -> None:
        self.gates = Linear(width + hidden, 4 * hidden, rngs=rngs)

    def __call__(self, state: State, inputs: Float[Array, " width"]) -> State:
        output, cell = state
        return lstm_update(self.gates(inputs, output), cell)


class BiLSTM(nnx.Module):
    """Reads the concatenation of its input parts, whose widths are `widths`, both ways."""

    def __init__(
        self,
        widths: Sequence[int],
        *,
        hidden: int,
        dropout: float,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ) -> None:
        self.dropout, self.dtype = dropout, dtype
        self.kernels = nnx.List([uniform((width, 8 * hidden), hidden, rngs) for width in widths])
        self.recurrent = uniform((2, hidden, 4 * hidden), hidden, rngs)
        self.bias = uniform((8 * hidden,), hidden, rngs)

    def __call__(
        self,
        *parts: Float[Array, "tokens _"] | Mixture,
        mask: Bool[Array, " tokens"],
        key: PRNGKeyArray | None,
    ) -> Float[Array, "tokens 2*hidden"]:
        keys = split_key(key, len(parts))
        gates = sum(map(self._project, parts, self.kernels, keys), self.bias[...])
        # A zero state stays zero under zero logits, so the backward pass crosses the padding
        # untouched and the loop needs no mask.
        gates = (gates * mask[:, None]).reshape(len(mask), 2, -1)
        outputs = _recur(_mirror(gates), self.recurrent[...], self.dtype)
        return _mirror(outputs).reshape(len(mask), -1)

    def _project(
        self, part: Float[Array, "tokens width"] | Mixture, kernel: nnx.Param, key: Array | None
    ) -> Float[Array, "tokens gates"]:
        if isinstance(part, Mixture):
            return Mixture(part.weights, self._project(part.values, kernel, key)).mixed(self.dtype)
        return product("tw,wg->tg", drop_features(part, self.dropout, key), kernel[...], self.dtype)


def _mirror(both: Float[Array, "tokens 2 width"]) -> Float[Array, "tokens 2 width"]:
    """Reverse the second direction's tokens, so that one loop runs both."""
    return jnp.where(jnp.array([[False], [True]]), both[::-1], both)


def _token_loop(inputs: Array, kernel: Array) -> tuple[Array, Array, Array]:
    """Each token's output, its gates' logits, and the cell that it found."""

    def step(state: State, projected: Array) -> tuple[State, tuple[Array, Array, Array]]:
        output, cell = state
        gates = projected + jnp.einsum("dh,dhg->dg", output, kernel)
        output, next_cell = lstm_update(gates, cell)
        return (output, next_cell), (output, gates, cell)

    zeros = jnp.zeros(kernel.shape[:2])
    return jax.lax.scan(step, (zeros, zeros), inputs)[1]


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def _recur(
    inputs: Float[Array, "tokens 2 gates"], kernel: Float[Array, "2 hidden gates"], dtype: DTypeLike
) -> Float[Array, "tokens 2 hidden"]:
    return _token_loop(inputs, kernel)[0]


@_recur.defjvp
def _recur_jvp(
    dtype: DTypeLike, primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    """The loop's derivative, in a form whose transpose is a lean backward pass."""
    (inputs, kernel), (d_inputs, d_kernel) = primals, tangents
    outputs, gates, cells = _token_loop(inputs, kernel)
    # Counted as a change of the inputs, the kernel gets its gradient from one product in all.
    previous = jnp.concatenate([jnp.zeros_like(outputs[:1]), outputs[:-1]])
    d_inputs += product("tdh,dhg->tdg", previous, d_kernel, dtype)
    transposed = kernel.mT  # Else the backward loop would transpose it at every token.

    @partial(jax.checkpoint, prevent_cse=False)
    def step(d_state: State, token: tuple[Array, Array, Array]) -> tuple[State, Array]:
        (d_output, d_cell), (d_projected, gates, cell) = d_state, token
        d_gates = d_projected + jnp.einsum("dh,dgh->dg", d_output, transposed)
        _, d_state = jax.jvp(lstm_update, (gates, cell), (d_gates, d_cell))
        return d_state, d_state[0]

    zeros = jnp.zeros(kernel.shape[:2])
    return outputs, jax.lax.scan(step, (zeros, zeros), (d_inputs, gates, cells))[1]
