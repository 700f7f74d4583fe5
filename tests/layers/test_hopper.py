"""The LSTM's kernels for Hopper GPUs, run by Pallas's interpreter and lowered for CUDA."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.pallas import mosaic_gpu as plgpu

from grmr_jax.layers import bilstm, hopper


def operands(rows, tokens, hidden):
    normal = np.random.default_rng(0).standard_normal
    inputs = normal((*rows, tokens, 2, 4 * hidden), np.float32)
    return inputs, normal((2, hidden, 4 * hidden), np.float32) / hidden**0.5


def results(layer, *arrays):
    outputs, pull_back = jax.vjp(layer, *arrays)
    return outputs, *pull_back(jnp.cos(jnp.arange(outputs.size)).reshape(outputs.shape))


def test_outputs_and_gradients_are_those_of_the_loop():
    arrays = operands((), tokens=4, hidden=128)
    expected = results(lambda *x: bilstm.bilstm(*x, jnp.int32(4), jnp.float32, 1), *arrays)
    with plgpu.force_gpu_interpret_mode():
        found = results(hopper.bilstm, *arrays)
    for ours, theirs in zip(found, expected, strict=True):
        assert np.linalg.norm(ours - theirs) < 0.01 * np.linalg.norm(theirs)


@pytest.mark.parametrize("hidden", [64, 128])
def test_a_batch_lowers_to_two_kernels_and_no_loop(hidden):
    batched = jax.vmap(jax.vmap(hopper.bilstm, (0, None)), (0, None))
    traced = jax.jit(lambda *x: results(batched, *x)).trace(*operands((2, 3), 7, hidden))
    program = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert program.count("custom_call @mosaic_gpu") == 2 and "stablehlo.while" not in program
