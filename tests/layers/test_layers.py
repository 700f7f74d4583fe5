import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax.test_util import check_grads

from grmr_jax.layers.attention import Mixture, masked_softmax, similarity
from grmr_jax.layers.birnn import BiRNN
from grmr_jax.layers.linear import drop_features
from grmr_jax.layers.model_def import ModelDef
from grmr_jax.layers.pointer import Logits
from grmr_jax.layers.products import product
from grmr_jax.readers.examples import IGNORED, Targets
from grmr_jax.readers.loss import answer_loss


def whole_numbers(*shape):
    """Small enough for bfloat16 to hold exactly."""
    return np.random.default_rng(sum(shape)).integers(-4, 5, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("left", "right", "axes"),
    [
        ((2, 3, 4), (4, 5), (0, None)),
        ((3, 4), (4, 2, 5), (None, 1)),
        ((3, 4, 2), (2, 4, 5), (2, 0)),
    ],
)
def test_bfloat16_product_has_the_values_and_derivatives_of_einsum(left, right, axes):
    operands = whole_numbers(*left), whole_numbers(*right)

    def results(dtype):
        batched = jax.vmap(lambda a, b: product("tw,wg->tg", a, b, dtype), axes)
        value, pull = jax.vjp(batched, *operands)
        return value, *pull(whole_numbers(*value.shape)), jax.jvp(batched, operands, operands)[1]

    for rounded, exact in zip(results(jnp.bfloat16), results(jnp.float32), strict=True):
        np.testing.assert_array_equal(rounded, exact, strict=True)


@pytest.mark.parametrize(
    "spec",
    ["thd,uhd->htu", "htu,uhd->thd", "thd,htu->uhd", "tu,tw->wu", "htu,htd->hud", "td,ud->ut"],
)
def test_bfloat16_product_runs_in_any_layout(spec):
    sizes = {"t": 128, "u": 96, "h": 3, "d": 32, "w": 24}
    operands = [whole_numbers(*map(sizes.get, term)) for term in spec.split("->")[0].split(",")]
    found = jax.jit(lambda a, b: product(spec, a, b, jnp.bfloat16))(*operands)
    np.testing.assert_array_equal(found, np.einsum(spec, *operands))


def test_bfloat16_product_rounds_its_operands_but_not_its_sum():
    result = product("i,i->", jnp.array([1.001, 256.0]), jnp.ones(2), jnp.bfloat16)
    assert result == 257


def test_custom_derivatives_match_finite_differences():
    model_def = ModelDef(
        lambda rngs: BiRNN([3, 2], hidden=4, dropout=0, dtype=jnp.float32, rngs=rngs)
    )
    mask = jnp.arange(6) < 5

    @jax.jit
    def run(weights, dense, mixture):
        states = model_def.bind(weights)(dense, mixture, mask=mask, key=None)
        return similarity(states * mask[:, None], jnp.float32)

    mixture = Mixture(whole_numbers(6, 4) / 4, whole_numbers(4, 2) / 4)
    arguments = model_def.init(0, {}), whole_numbers(6, 3) / 4, mixture
    check_grads(run, arguments, order=1, eps=1e-3, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("length", [0, 1, 7, 11])
def test_a_sequence_is_read_alone_as_it_is_in_a_batch(length):
    layer = BiRNN([3], hidden=12, dropout=0, dtype=jnp.float32, rngs=nnx.Rngs(0))
    inputs = np.random.default_rng(0).normal(size=(2, 11, 3)).astype(np.float32)
    masks = np.arange(11) < np.array([[length], [9]])

    def read(inputs, mask):
        return layer(inputs, mask=mask, key=None)

    together = jax.vmap(read)(inputs, masks)[0]
    for alone in read(inputs[0], masks[0]), jax.vmap(read)(inputs[:1], masks[:1])[0]:
        np.testing.assert_allclose(alone[:length], together[:length], atol=1e-6)
        assert not alone[length:].any()  # Its loop never went there.


def test_mingru_equals_a_loop_over_the_real_tokens_in_each_direction():
    layer = BiRNN([3], cell="mingru", hidden=4, dropout=0, dtype=jnp.float32, rngs=nnx.Rngs(0))
    inputs = np.random.default_rng(0).normal(size=(11, 3)).astype(np.float32)
    states = jax.jit(lambda: layer(inputs, mask=jnp.arange(11) < 7, key=None))()
    gates = np.reshape(inputs @ layer.kernels[0][...] + layer.bias[...], (11, 2, 2, 4))
    for direction, tokens in enumerate([range(7), reversed(range(7))]):
        state = 0
        for token in tokens:
            logit, candidate = np.asarray(gates)[token, direction]
            write = 1 / (1 + np.exp(-logit))
            state = (1 - write) * state + write * np.tanh(candidate)
            np.testing.assert_allclose(states[token].reshape(2, 4)[direction], state, atol=1e-6)


def test_a_softmax_over_nothing_is_zero_with_finite_gradients():
    weights, pull = jax.vjp(lambda x: masked_softmax(x, jnp.zeros(3, bool)), jnp.arange(3.0))
    assert not weights.any()
    assert not pull(jnp.arange(3.0))[0].any()


def test_dropout_has_one_mask_for_all_positions_and_keeps_the_mean():
    dropped = drop_features(jnp.ones((3, 4000)), 0.4, jax.random.key(0))
    assert (dropped == dropped[0]).all()
    assert (dropped == 0).mean() == pytest.approx(0.4, abs=0.03)
    assert dropped.mean() == pytest.approx(1, abs=0.05)


def test_blueprint_binds_each_weight_to_its_name():
    model_def = ModelDef(lambda rngs: nnx.List([nnx.Param(jnp.zeros(())) for _ in range(12)]))
    bound = model_def.bind({name: jnp.float32(name) for name in sorted(model_def.shapes)})
    assert [int(each[...]) for each in bound] == list(range(12))


def test_loss_counts_kinds_as_positions_and_skips_ignored_turns():
    logits = Logits(jnp.zeros((2, 5)), jnp.zeros((2, 5)), jnp.log(jnp.array([[1, 1, 3.0]] * 2)))
    total, turns = answer_loss(logits, Targets(np.array([2, IGNORED]), np.array([4, IGNORED])))
    assert turns == 1
    assert total == pytest.approx(-np.log(3 / 10) - np.log(1 / 10))
