"""The trainer, on a linear model that compiles at once."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from processes import journal
from toy import WEIGHTS, loss, rows_for, run, steps_kept

from grmr_jax.runs.config import defaults
from grmr_jax.training.config import TrainConfig
from grmr_jax.training.devices import Devices
from grmr_jax.training.optimizer import learning_rate, optimizer
from grmr_jax.training.step import Stepper


def test_the_best_and_the_latest_are_kept_across_a_restart(tmp_path):
    run(tmp_path, [10.0, 30.0, 20.0], epochs=3, save_every=1)
    assert steps_kept(tmp_path) == ([4, 5, 6], 4)
    run(tmp_path, [25.0, 5.0], epochs=5, save_every=1)
    assert steps_kept(tmp_path) == ([4, 9, 10], 4)


def test_without_dev_data_the_last_is_the_best(tmp_path):
    run(tmp_path, max_steps=5)
    assert steps_kept(tmp_path) == ([4, 5], 5)


def test_the_rate_halves_after_its_epoch(tmp_path):
    run(tmp_path, epochs=3, halve_after=[2])
    rates = [line["learning_rate"] for line in journal(tmp_path)]
    assert rates == pytest.approx([0.004] * 4 + [0.002] * 2)


def test_berts_rate_warms_up_and_falls_to_nothing():
    rates = learning_rate(defaults("bert").train, 1000)(np.array([0, 2900, 5800, 31900, 58000]))
    np.testing.assert_allclose(rates, [0, 1.5e-5, 3e-5, 1.5e-5, 0], atol=1e-8)


def test_only_matrices_decay_and_a_weight_can_have_its_own_rate():
    weights = {"bias": jnp.ones(1), "kernel": jnp.ones((1, 1)), "new": jnp.ones(1)}
    adamw = optimizer(defaults("bert").train, lambda name: 20 if name == "new" else 1)
    updates, _ = adamw.update(weights, adamw.init(weights), weights)
    assert [each.item() for each in updates.values()] == pytest.approx([-1, -1.01, -20], rel=1e-4)


def two_steps(rows, **settings):
    """On a batch of three, which leaves rows empty."""
    config = TrainConfig(batch_size=3, average_decay=0.9, **settings)
    devices = Devices(config.rows_at_once)
    stepper = Stepper(loss, WEIGHTS, config, 1, devices, lambda name: 1)
    assert (devices.mesh.size, stepper.rows) == rows
    state, results = stepper.start(WEIGHTS), []
    for step in range(2):
        state, report = stepper(state, devices.split(rows_for(step, range(stepper.rows))), step)
        results.append(jax.tree.map(np.array, (state, report)))
    return results, state


@pytest.mark.parametrize(
    ("rows", "settings"),
    [((1, 3), {"accumulate": 3}), ((2, 4), {"accumulate": 2}), ((2, 4), {"shard_state": True})],
)
def test_accumulation_and_sharding_give_the_whole_batchs_update(rows, settings):
    (usual, _), (other, state) = two_steps((2, 4)), two_steps(rows, **settings)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-7), usual, other)
    held = {
        leaf.addressable_data(0).size / leaf.size for leaf in jax.tree.leaves(state) if leaf.ndim
    }
    assert held == {0.5 if "shard_state" in settings else 1}


def test_devices_meet_once_in_a_step():
    """At a second, earlier sum, one CPU device could wait through the other's whole step."""
    devices = Devices(2)
    stepper = Stepper(loss, WEIGHTS, TrainConfig(batch_size=2), 1, devices, lambda name: 1)
    traced = stepper.trace(stepper.start(WEIGHTS), devices.split(rows_for(0, range(2))))
    assert traced.lower().compile().as_text().count(" all-reduce(") == 1


def test_the_loss_is_the_mean_over_real_rows_and_the_average_trails():
    [(state, report), _], _ = two_steps((2, 4))
    keys = [jax.random.fold_in(jax.random.fold_in(jax.random.key(0), 0), row) for row in range(3)]
    assert report.turns == 3
    assert report.loss == pytest.approx(
        loss(WEIGHTS, rows_for(0, range(3)), jnp.stack(keys))[0] / 3
    )
    np.testing.assert_allclose(np.abs(state.weights["w"]), 0.004, rtol=1e-3)  # Adamax's first step.
    np.testing.assert_allclose(state.served["w"], 0.9 * state.weights["w"], rtol=1e-5)


def test_time_alone_brings_a_checkpoint(tmp_path):
    run(tmp_path, max_steps=2, save_minutes=1e-9)
    assert steps_kept(tmp_path)[0] == [1, 2]


def test_one_setting_captures_a_trace(tmp_path):
    run(tmp_path, max_steps=3, profile_step=2)
    [trace] = tmp_path.glob("tensorboard/plugins/profile/*/*.xplane.pb")
    assert b"_step" in trace.read_bytes()
