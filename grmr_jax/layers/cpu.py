"""Forms of two computations that XLA runs faster on a CPU. No other device uses them."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from grmr_jax.layers.lstm import State, lstm_update

Loop = Callable[[Array, Array, Array], Array]

MAX_HIDDEN = 128  # A larger kernel would not stay in one core's cache.
CACHE_LINE = 16  # Floats.
SUMS = 8  # Side by side, so that no addition waits for the one before.


def bfloat16_product(left: Array, right: Array, *, spec: str) -> Array:
    """As a stack of plain matrix products. XLA runs other layouts slowly, and some not at all."""
    left_term, right_term, out = spec.replace("->", ",").split(",")
    sizes = dict(zip(left_term + right_term, left.shape + right.shape, strict=True))

    def transposed_bytes(first: str, second: str) -> int:
        """Of the first operand and of the result. The kernel reads the second either way round."""
        operand, result = (math.prod(sizes[index] for index in term) for term in (first, out))
        return 2 * operand * (first[-1] in out) + 4 * result * (out[-1:] not in second)

    if transposed_bytes(right_term, left_term) < transposed_bytes(left_term, right_term):
        left, right, left_term, right_term = right, left, right_term, left_term
    stack = [index for index in out if index in left_term and index in right_term]
    rows = [index for index in out if index not in right_term]
    columns = [index for index in out if index not in left_term]
    summed = [index for index in left_term if index not in out]

    def arranged(operand: Array, term: str, *groups: list[str]) -> Array:
        if operand.dtype == jnp.bfloat16 and groups == ([], [term[0]], [term[1:]]):
            return operand  # A matrix that was rounded ahead, which the barrier would copy.
        moved = operand.astype(jnp.bfloat16).transpose(
            [term.index(i) for group in groups for i in group]
        )
        shape = [math.prod(sizes[i] for i in group) for group in groups]
        return _laid_out(moved).reshape(shape if stack else shape[1:])

    is_turned = right_term[-1] in summed
    right_groups = (columns, summed) if is_turned else (summed, columns)
    result = jnp.einsum(
        "...rs,...cs->...rc" if is_turned else "...rs,...sc->...rc",
        arranged(left, left_term, stack, rows, summed),
        arranged(right, right_term, stack, *right_groups),
        preferred_element_type=jnp.float32,
    )
    order = stack + rows + columns
    if order != list(out):
        result = _laid_out(result)
    return result.reshape([sizes[i] for i in order]).transpose(list(map(order.index, out)))


def _laid_out(array: Array) -> Array:
    """Behind a barrier, so that XLA can't fold a transpose back into the product."""
    return jax.lax.optimization_barrier(array)


def with_single_row_loop(
    usual: Loop,
    inputs: Float[Array, "tokens 2 gates"],
    kernel: Float[Array, "2 hidden gates"],
    length: Int[Array, ""],
) -> Float[Array, "tokens 2 hidden"]:
    """What the `usual` BiLSTM loop gives for the first `length` tokens. It has no derivative.

    That loop spreads each token's product over the cores. For a single row, as in a dialog, they
    would spend longer waiting for each other than multiplying, so it gets a loop for one core.
    """
    if kernel.shape[1] > MAX_HIDDEN or jax.export.is_symbolic_dim(inputs.shape[0]):
        return usual(inputs, kernel, length)

    @jax.custom_batching.custom_vmap
    def run(*operands: Array) -> Array:
        return jax.lax.platform_dependent(*operands, cpu=_both_directions, default=usual)

    @run.def_vmap
    def run_rows(rows: int, mapped: list[bool], *operands: Array) -> tuple[Array, bool]:
        if rows > 1:
            return jax.vmap(usual, [0 if each else None for each in mapped])(*operands), True
        row = (x[0] if each else x for x, each in zip(operands, mapped, strict=True))
        return run(*row)[None], True

    return run(inputs, kernel, length)


def _both_directions(inputs: Array, kernel: Array, length: Array) -> Array:
    return jnp.stack([_direction(inputs[:, d], kernel[d], length, d == 1) for d in (0, 1)], axis=1)


@jax.jit
def _direction(
    inputs: Float[Array, "tokens gates"],
    kernel: Float[Array, "hidden gates"],
    length: Int[Array, ""],
    backward: Array | bool,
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
