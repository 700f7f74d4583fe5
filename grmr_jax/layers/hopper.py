"""A BiLSTM's loops over tokens as two kernels, for NVIDIA's Hopper GPUs such as the H100.

XLA would launch several kernels for each token. Here a block of threads takes one direction of
one sequence from end to end, with the recurrent weights in its registers. Each group of threads
has 64 of the hidden units, and after each token the groups exchange a vector in shared memory.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Array, Float

from grmr_jax.layers.lstm import SCALES, gated
from grmr_jax.layers.products import product

UNITS = 64  # The rows of a tensor core's product.
COPIES = 16  # Its fewest columns, which all get the same vector.
VECTOR, MATRIX = plgpu.Layout.WGMMA.reduce(1), plgpu.Layout.WGMMA
PARAMS = plgpu.CompilerParams(approx_math=True)

Ref = Any
Gates = Float[Array, "tokens 2 gates"]
States = Float[Array, "tokens 2 hidden"]
Recurrent = Float[Array, "2 hidden gates"]


@jax.custom_vjp
def bilstm(inputs: Gates, kernel: Recurrent) -> States:
    """A forward and a backward LSTM's outputs, with the recurrent product in bfloat16."""
    return _with_residuals(inputs, kernel)[0]


def _with_residuals(inputs: Gates, kernel: Recurrent) -> tuple[States, tuple[Array, ...]]:
    tokens, hidden, rounded = len(inputs), kernel.shape[1], kernel.astype(jnp.bfloat16)
    states, all_gates = (_shaped(tokens, width) for width in (hidden, 4 * hidden))
    run = _kernel(_forward, (states, all_gates, states), hidden, exchanged=hidden)
    outputs, gates, cells = run(inputs, rounded.mT)
    return outputs, (rounded, outputs.astype(jnp.bfloat16), gates, cells)


def _gradients(residuals: tuple[Array, ...], d_outputs: States) -> tuple[Gates, Recurrent]:
    kernel, outputs, gates, cells = residuals
    tokens, _, hidden = outputs.shape
    run = _kernel(_backward, _shaped(tokens, 4 * hidden), hidden, 4 * hidden)
    d_gates = run(d_outputs, gates, cells, kernel)
    padded = jnp.pad(outputs, [(1, 1), (0, 0), (0, 0)])
    previous = jnp.stack([padded[:-2, 0], padded[2:, 1]], axis=1)
    return d_gates, product("tdh,tdg->dhg", previous, d_gates, jnp.bfloat16)


bilstm.defvjp(_with_residuals, _gradients)


def _forward(inputs: Ref, kernel: Ref, outputs: Ref, gates: Ref, cells: Ref, *shared: Ref) -> None:
    group = _Group(outputs.shape, *shared, against=False)
    weights = [_load(kernel.at[group.direction, gate], MATRIX) for gate in group.gates]

    def fetch(count: Array) -> list[Array]:
        return [_load(group.at(inputs, count, gate)) for gate in group.gates]

    def step(count: Array, carry: Any) -> Any:
        output, cell, projected = carry
        upcoming = fetch(count + 1)  # It arrives while this token is computed.
        recurrent = group.products(weights, count, [output], [group.units])
        logits = (a + b for a, b in zip(projected, recurrent, strict=True))
        tanhs = [jnp.tanh(each * scale) for each, scale in zip(logits, SCALES, strict=True)]
        output, next_cell = gated(tanhs, cell)
        group.at(outputs, count, group.units)[...] = output
        group.at(cells, count, group.units)[...] = cell
        for gate, each in zip(group.gates, tanhs, strict=True):
            group.at(gates, count, gate)[...] = each
        return output, next_cell, upcoming

    jax.lax.fori_loop(0, group.tokens, step, (_zeros(), _zeros(), fetch(jnp.int32(0))))


def _backward(
    d_outputs: Ref, gates: Ref, cells: Ref, kernel: Ref, d_gates: Ref, *shared: Ref
) -> None:
    group = _Group(cells.shape, *shared, against=True)
    weights = _load(kernel.at[group.direction, group.units], MATRIX)

    def fetch(count: Array) -> tuple[Array, list[Array], Array]:
        d_output, cell = (_load(group.at(each, count, group.units)) for each in (d_outputs, cells))
        return d_output, [_load(group.at(gates, count, gate)) for gate in group.gates], cell

    def step(count: Array, carry: Any) -> Any:
        d_logits, d_cell, (d_output, tanhs, cell) = carry
        upcoming = fetch(count + 1)
        [d_recurrent] = group.products([weights], count, d_logits, group.gates)
        d_logits, d_cell = _pulled_back(tanhs, cell, d_output + d_recurrent, d_cell)
        for gate, each in zip(group.gates, d_logits, strict=True):
            group.at(d_gates, count, gate)[...] = each
        return d_logits, d_cell, upcoming

    jax.lax.fori_loop(0, group.tokens, step, ([_zeros()] * 4, _zeros(), fetch(jnp.int32(0))))


def _pulled_back(
    tanhs: list[Array], cell: Array, d_output: Array, d_cell: Array
) -> tuple[list[Array], Array]:
    """One token's derivative, for its logits and its cell. `jax.vjp` doesn't work in a kernel."""
    write, keep, candidate, show = tanhs
    shown = jnp.tanh(gated(tanhs, cell)[1])
    d_cell += d_output * (1 + show) / 2 * (1 - shown**2)
    doubled = d_cell * candidate, d_cell * cell, d_cell * (1 + write), d_output * shown
    parts = zip(doubled, tanhs, SCALES, strict=True)
    return [d * (1 - tanh**2) * (scale / 2) for d, tanh, scale in parts], d_cell * (1 + keep) / 2


class _Group:
    """A group of threads. With `against`, it takes the tokens against its direction."""

    def __init__(self, shape: Sequence[int], vectors: Ref, barrier: Ref, *, against: bool) -> None:
        self.tokens, _, hidden = shape
        self.direction, first = jax.lax.axis_index("direction"), UNITS * jax.lax.axis_index("group")
        self.units = pl.ds(first, UNITS)
        self.gates = [pl.ds(gate * hidden + first, UNITS) for gate in range(4)]
        self._vectors, self._barrier = vectors, barrier
        self._descends = self.direction != int(against)

    def at(self, array: Ref, count: Array, part: pl.Slice) -> Ref:
        """At the token that comes after `count` others, or at the last."""
        count = jnp.minimum(count, self.tokens - 1)
        token = jnp.where(self._descends, self.tokens - 1 - count, count)
        return array.at[token, self.direction, part]

    def products(
        self, matrices: list[Array], count: Array, parts: list[Array], places: list[pl.Slice]
    ) -> list[Array]:
        """Of each matrix with the vector that all groups' `parts` make up."""
        # Two buffers take turns, since another group may still be reading the last vector.
        vector = self._vectors.at[jax.lax.rem(count, 2)]
        for part, place in zip(parts, places, strict=True):
            copies = jax.lax.broadcast_in_dim(part, (UNITS, COPIES), [0])
            vector[place] = plgpu.layout_cast(copies, MATRIX).astype(vector.dtype)
        plgpu.commit_smem()
        plgpu.barrier_arrive(self._barrier)
        plgpu.barrier_wait(self._barrier)

        def multiply(*sums: Ref) -> list[Array]:
            for each, matrix in zip(sums, matrices, strict=True):
                plgpu.wgmma(each, matrix, vector)
            return [each[...].max(axis=1) for each in sums]

        return pl.run_scoped(multiply, *[plgpu.ACC((UNITS, COPIES), jnp.float32)] * len(matrices))


def _kernel(body: Callable[..., None], results: Any, hidden: int, exchanged: int) -> Callable:
    groups = hidden // UNITS
    tiles = plgpu.TilingTransform((8, COPIES)), plgpu.SwizzleTransform(2 * COPIES)  # type: ignore[abstract]
    vectors = plgpu.SMEM((2, exchanged, COPIES), jnp.bfloat16, transforms=tiles)
    return plgpu.kernel(
        body,
        out_type=results,
        scratch_types=[vectors, plgpu.Barrier(num_arrivals=groups)],
        grid=(2,),
        grid_names=("direction",),
        num_threads=groups,
        thread_name="group",
        compiler_params=PARAMS,
    )


def _shaped(tokens: int, width: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((tokens, 2, width), jnp.float32)


def _load(array: Ref, layout: Any = VECTOR) -> Array:
    return plgpu.load(array, layout=layout, optimized=False)


def _zeros() -> Array:
    return plgpu.layout_cast(jnp.zeros(UNITS), VECTOR)
