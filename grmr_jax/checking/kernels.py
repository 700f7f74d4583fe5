"""Each computation that has a fast form of its own, against its plain form in float32 on a CPU."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from grmr_jax.checking.finding import Finding
from grmr_jax.layers import bilstm, products, transformer
from grmr_jax.training.devices import Devices

TOLERANCES = {"float32": 1e-3, "bfloat16": 2e-2}
TOKENS, REAL, HIDDEN, HEADS, HEAD_WIDTH = 64, 50, 128, 4, 64
GAIN = HIDDEN**-0.5  # It gives the recurrent weights their usual size.


class Kernel(NamedTuple):
    fast: Callable[..., Array]
    plain: Callable[..., Array]
    shapes: list[tuple[int, ...]]


def kernels(dtype: Any, fused: transformer.Fused, lstm_kernel: bool) -> dict[str, Kernel]:
    def product(dtype: Any, left: Array, right: Array) -> Array:
        return products.product("tw,wo->to", left, right, dtype)

    def lstm(inputs: Array, kernel: Array) -> Array:
        return bilstm.bilstm(inputs, kernel * GAIN, jnp.int32(TOKENS), dtype, 2)

    def attention(run: transformer.Execution, projected: Array) -> Array:
        return transformer.attend(projected, jnp.arange(TOKENS) < REAL, run, None)[:REAL]

    of_lstm: list[tuple[int, ...]] = [(TOKENS, 2, 4 * HIDDEN), (2, HIDDEN, 4 * HIDDEN)]
    found = {
        "products": Kernel(partial(product, dtype), jnp.matmul, [(TOKENS, 96), (96, 80)]),
        "the LSTM's loop": Kernel(lstm, _plain_lstm, of_lstm),
    }
    if lstm_kernel:
        found["the LSTM's kernel"] = Kernel(_hopper_lstm, _plain_lstm, of_lstm)
    if fused:
        runs = transformer.Execution(dtype, fused_attention=fused), transformer.Execution()
        fast, plain = (partial(attention, run) for run in runs)
        found["fused attention"] = Kernel(fast, plain, [(TOKENS, 3, HEADS, HEAD_WIDTH)])
    return found


def check_kernels(
    device: Devices, cpu: Devices, fused: transformer.Fused, *, lstm_kernel: bool = False
) -> Iterator[Finding]:
    rng, tolerance = np.random.default_rng(0), TOLERANCES[device.dtype.name]
    for name, (fast, plain, shapes) in kernels(device.dtype, fused, lstm_kernel).items():
        operands = [rng.normal(size=(3, *shape)).astype(np.float32) for shape in shapes]
        found = device.jit(partial(_results, fast), device.shared)(device.place(operands))
        expected = cpu.jit(partial(_results, plain), cpu.shared)(cpu.place(operands))
        for part, ours, theirs in zip(("", ", gradients"), found, expected, strict=True):
            yield Finding.comparing(name + part, ours, theirs, tolerance)


def _results(function: Callable[..., Array], operands: list[Array]) -> tuple[Any, Any]:
    """For a batch and for a single row, which may take another way, and the batch's gradients."""
    batched, pull_back = jax.vjp(jax.vmap(function), *operands)
    single = function(*(each[0] for each in operands))
    return (batched, single), pull_back(jnp.cos(jnp.arange(batched.size)).reshape(batched.shape))


def _hopper_lstm(inputs: Array, kernel: Array) -> Array:
    from grmr_jax.layers import hopper

    return hopper.bilstm(inputs, kernel * GAIN)


def _plain_lstm(
    inputs: Float[Array, "tokens 2 gates"], kernel: Float[Array, "2 hidden gates"]
) -> Float[Array, "tokens 2 hidden"]:
    def direction(number: int) -> Array:
        def step(state: tuple[Array, Array], projected: Array) -> tuple[Any, Array]:
            output, cell = state
            write, keep, new, show = jnp.split(projected + output @ kernel[number] * GAIN, 4)
            cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(write) * jnp.tanh(new)
            output = jax.nn.sigmoid(show) * jnp.tanh(cell)
            return (output, cell), output

        zeros = jnp.zeros(HIDDEN)
        return jax.lax.scan(step, (zeros, zeros), inputs[:, number], reverse=number == 1)[1]

    return jnp.stack([direction(0), direction(1)], axis=1)
