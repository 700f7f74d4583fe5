"""The token loop for a sequence that has the CPU to itself, as in a dialog.

A batch's loop hands each token's product to a library, which spreads it over the cores. For one
row they would spend longer meeting at every token than multiplying.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from grmr_jax.layers.lstm import State, lstm_update

Loop = Callable[[Array, Array, Array], Array]

DIRECTIONS = "directions"  # A mesh axis of two devices, which each hold one direction's weights.
MAX_HIDDEN = 128  # A larger kernel would not stay in one core's cache.
CACHE_LINE = 16  # Floats.
SUMS = 8  # Side by side, so that no addition waits for the one before.


def unless_alone(
    together: Loop,
    inputs: Float[Array, "tokens directions gates"],
    kernel: Float[Array, "directions hidden gates"],
    length: Int[Array, ""],
) -> Float[Array, "tokens 2 hidden"]:
    """What `together` gives for the first `length` tokens. It can't be differentiated."""
    if kernel.shape[0] == 1:
        own = _direction(inputs[:, 0], kernel[0], length, jax.lax.axis_index(DIRECTIONS) == 1)
        return jax.lax.all_gather(own, DIRECTIONS).swapaxes(0, 1)
    if kernel.shape[1] > MAX_HIDDEN or jax.export.is_symbolic_dim(inputs.shape[0]):
        return together(inputs, kernel, length)

    @jax.custom_batching.custom_vmap
    def run(*operands: Array) -> Array:
        return jax.lax.platform_dependent(*operands, cpu=_in_turn, default=together)

    @run.def_vmap
    def run_rows(rows: int, mapped: list[bool], *operands: Array) -> tuple[Array, bool]:
        if rows > 1:
            return jax.vmap(together, [0 if each else None for each in mapped])(*operands), True
        row = (x[0] if each else x for x, each in zip(operands, mapped, strict=True))
        return run(*row)[None], True

    return run(inputs, kernel, length)


def _in_turn(inputs: Array, kernel: Array, length: Array) -> Array:
    return jnp.stack([_direction(inputs[:, d], kernel[d], length, d == 1) for d in (0, 1)], axis=1)


@jax.jit
def _direction(
    inputs: Float[Array, "tokens gates"],
    kernel: Float[Array, "hidden gates"],
    length: Int[Array, ""],
    backward: Bool[Array, ""] | bool,
) -> Float[Array, "tokens hidden"]:
    """It doesn't go through the padding."""
    # Rows that lie a power of two apart would all compete for the same few places in the cache.
    spaced = jax.lax.optimization_barrier(jnp.pad(kernel, [(0, 0), (0, CACHE_LINE)]))

    def step(count: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        (output, cell), outputs = carry
        token = jnp.where(backward, length - 1 - count, count)
        output, cell = lstm_update(inputs[token] + _fused_product(output, spaced), cell)
        return (output, cell), jax.lax.dynamic_update_index_in_dim(outputs, output, token, 0)

    outputs = jnp.zeros((len(inputs), len(kernel)))
    return jax.lax.fori_loop(0, length, step, ((outputs[0], outputs[0]), outputs))[1]


@jax.jit
def _fused_product(
    output: Float[Array, " hidden"], spaced: Float[Array, "hidden spaced_gates"]
) -> Float[Array, " gates"]:
    """Written out row by row, it becomes one kernel with the gates' tanh."""
    terms = [each * row for each, row in zip(output, spaced[:, :-CACHE_LINE], strict=True)]
    zero = jnp.zeros(())
    return sum((sum(terms[first::SUMS], zero) for first in range(SUMS)), zero)
