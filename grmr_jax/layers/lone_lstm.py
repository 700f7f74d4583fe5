"""The token loop for a sequence that has a CPU device to itself, as in a dialog.

A batch's loop hands each token's product to a library, which spreads it over the cores. For one
row they would spend longer meeting at every token than multiplying.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from grmr_jax.layers.lstm import State, lstm_update

Loop = Callable[[Array, Array, Array], Array]

MAX_HIDDEN = 128  # A larger kernel would not stay in one core's cache.
CACHE_LINE = 16  # Floats.
SUMS = 8  # Side by side, so that no addition waits for the one before.


def unless_alone(
    together: Loop,
    inputs: Float[Array, "tokens 2 gates"],
    kernel: Float[Array, "2 hidden gates"],
    length: Int[Array, ""],
) -> Float[Array, "tokens 2 hidden"]:
    """What `together` gives for the first `length` tokens. It can't be differentiated."""
    if kernel.shape[1] > MAX_HIDDEN or jax.export.is_symbolic_dim(inputs.shape[0]):
        return together(inputs, kernel, length)

    @jax.custom_batching.custom_vmap
    def run(*operands: Array) -> Array:
        return jax.lax.platform_dependent(*operands, cpu=_alone, default=together)

    @run.def_vmap
    def run_rows(rows: int, mapped: list[bool], *operands: Array) -> tuple[Array, bool]:
        if rows > 1:
            return jax.vmap(together, [0 if each else None for each in mapped])(*operands), True
        row = (x[0] if each else x for x, each in zip(operands, mapped, strict=True))
        return run(*row)[None], True

    return run(inputs, kernel, length)


@jax.jit
def _alone(inputs: Array, kernel: Array, length: Array) -> Array:
    """One direction after the other, and not through the padding."""
    hidden = kernel.shape[1]
    # Rows that lie a power of two apart would all compete for the same few places in the cache.
    spaced = jnp.pad(kernel, [(0, 0), (0, 0), (0, CACHE_LINE)])
    kernels = jax.lax.optimization_barrier(jnp.unstack(spaced))

    def step(direction: int, count: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        (output, cell), outputs = carry
        token = length - 1 - count if direction else count
        gates = inputs[token, direction] + _fused_product(output, kernels[direction])
        output, cell = lstm_update(gates, cell)
        outputs = jax.lax.dynamic_update_slice(outputs, output[None, None], (token, direction, 0))
        return (output, cell), outputs

    zeros, outputs = jnp.zeros(hidden), jnp.zeros((*inputs.shape[:2], hidden))
    for direction in 0, 1:
        start = (zeros, zeros), outputs
        _, outputs = jax.lax.fori_loop(0, length, partial(step, direction), start)
    return outputs


@jax.jit
def _fused_product(
    output: Float[Array, " hidden"], spaced: Float[Array, "hidden spaced_gates"]
) -> Float[Array, " gates"]:
    """Written out row by row, it becomes one kernel with the gates' tanh."""
    terms = [each * row for each, row in zip(output, spaced[:, :-CACHE_LINE], strict=True)]
    zero = jnp.zeros(())
    return sum((sum(terms[first::SUMS], zero) for first in range(SUMS)), zero)
