"""LSTMs for one sequence, arranged so that the token loop does as little as it can."""

from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from grmr_jax.layers.linear import Linear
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

    def __call__(self, state: State, inputs: Float[Array, "*rows width"]) -> State:
        output, cell = state
        return lstm_update(self.gates(inputs, output), cell)


def _token_loop(inputs: Array, kernel: Array, unroll: int) -> tuple[Array, Array, Array]:
    """Each token's output, its gates' logits, and the cell that it found."""

    def step(state: State, projected: Array) -> tuple[State, tuple[Array, Array, Array]]:
        output, cell = state
        gates = projected + jnp.einsum("dh,dhg->dg", output, kernel)
        output, next_cell = lstm_update(gates, cell)
        return (output, next_cell), (output, gates, cell)

    zeros = jnp.zeros(kernel.shape[:2])
    return jax.lax.scan(step, (zeros, zeros), inputs, unroll=unroll)[1]


@partial(jax.custom_jvp, nondiff_argnums=(2, 3))
def lstm(
    inputs: Float[Array, "tokens 2 gates"],
    kernel: Float[Array, "2 hidden gates"],
    dtype: DTypeLike,
    unroll: int,
) -> Float[Array, "tokens 2 hidden"]:
    """The outputs of two LSTMs side by side, from their projected inputs."""
    return _token_loop(inputs, kernel, unroll)[0]


@lstm.defjvp
def _lstm_jvp(
    dtype: DTypeLike, unroll: int, primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    """The loop's derivative, in a form whose transpose is a lean backward pass."""
    (inputs, kernel), (d_inputs, d_kernel) = primals, tangents
    outputs, gates, cells = _token_loop(inputs, kernel, unroll)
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
    return outputs, jax.lax.scan(step, (zeros, zeros), (d_inputs, gates, cells), unroll=unroll)[1]
