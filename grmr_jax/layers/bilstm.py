"""Two LSTMs over one sequence, arranged so that the token loop does as little as it can."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from grmr_jax.layers.cpu import with_single_row_loop
from grmr_jax.layers.lstm import State, lstm_update
from grmr_jax.layers.products import product

_IS_BACKWARD = np.array([[False], [True]])


def mirror(both: Float[Array, "tokens 2 width"]) -> Float[Array, "tokens 2 width"]:
    """Reverse the second direction's tokens, so that one loop runs both."""
    return jnp.where(_IS_BACKWARD, both[::-1], both)


def _token_loop(inputs: Array, kernel: Array, unroll: int) -> tuple[Array, Array, Array]:
    """Each token's output, its gates' logits, and the cell that it found, all mirrored."""
    tokens = jnp.arange(inputs.shape[0])
    at = partial(jax.lax.dynamic_index_in_dim, inputs, keepdims=False, allow_negative_indices=False)

    def step(state: State, token: Array) -> tuple[State, tuple[Array, Array, Array]]:
        output, cell = state
        # Read from both ends, since mirroring the inputs ahead would take two passes over them.
        projected = jnp.where(_IS_BACKWARD, at(inputs.shape[0] - 1 - token), at(token))
        gates = projected + jnp.einsum("dh,dhg->dg", output, kernel)
        output, next_cell = lstm_update(gates, cell)
        return (output, next_cell), (output, gates, cell)

    zeros = jnp.zeros(kernel.shape[:2])
    return jax.lax.scan(step, (zeros, zeros), tokens, unroll=unroll)[1]


@partial(jax.custom_jvp, nondiff_argnums=(3, 4))
def bilstm(
    inputs: Float[Array, "tokens 2 gates"],
    kernel: Float[Array, "2 hidden gates"],
    length: Int[Array, ""],
    dtype: DTypeLike,
    unroll: int,
) -> Float[Array, "tokens 2 hidden"]:
    """A forward and a backward LSTM's outputs, from projected inputs that are 0 past `length`."""

    def loop(inputs: Array, kernel: Array, _length: Array) -> Array:
        return mirror(_token_loop(inputs, kernel, unroll)[0])

    return with_single_row_loop(loop, inputs, kernel, length)


@bilstm.defjvp
def _bilstm_jvp(
    dtype: DTypeLike, unroll: int, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    """The loop's derivative, in a form whose transpose is a lean backward pass."""
    (inputs, kernel, _), (d_inputs, d_kernel, _) = primals, tangents
    outputs, gates, cells = _token_loop(inputs, kernel, unroll)
    # Counted as a change of the inputs, the kernel gets its gradient from one product in all.
    previous = jnp.concatenate([jnp.zeros_like(outputs[:1]), outputs[:-1]])
    d_inputs = mirror(d_inputs) + product("tdh,dhg->tdg", previous, d_kernel, dtype)
    transposed = kernel.mT  # Else the backward loop would transpose it at every token.

    @partial(jax.checkpoint, prevent_cse=False)
    def step(d_state: State, token: tuple[Array, Array, Array]) -> tuple[State, Array]:
        (d_output, d_cell), (d_projected, gates, cell) = d_state, token
        d_gates = d_projected + jnp.einsum("dh,dgh->dg", d_output, transposed)
        _, d_state = jax.jvp(lstm_update, (gates, cell), (d_gates, d_cell))
        return d_state, d_state[0]

    zeros = jnp.zeros(kernel.shape[:2])
    _, d_outputs = jax.lax.scan(step, (zeros, zeros), (d_inputs, gates, cells), unroll=unroll)
    return mirror(outputs), mirror(d_outputs)
