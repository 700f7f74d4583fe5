"""The trainer, on a linear model that compiles at once."""

import json
from contextlib import closing

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from grmr_jax.errors import UserError
from grmr_jax.training.checkpoints import Checkpoints
from grmr_jax.training.config import BERT_RECIPE, TrainConfig
from grmr_jax.training.devices import Devices
from grmr_jax.training.loop import Task, train
from grmr_jax.training.optimizer import learning_rate, optimizer
from grmr_jax.training.step import Stepper

WEIGHTS = {"w": np.zeros(3, np.float32)}


def loss(weights, rows, keys):
    """Rows of zeros are padding."""
    noise = jax.vmap(jax.random.normal)(keys)
    real = rows.any(axis=1)
    return jnp.sum((rows @ weights["w"] - 1 - noise / 10) ** 2, where=real), real.sum()


def rows_for(seed):
    return np.random.default_rng(seed).normal(size=(4, 3)).astype(np.float32)


def run(folder, scores=None, make_batch=rows_for, **settings):
    evaluate = scores and (lambda step, weights: {"f1": scores.pop(0)})
    task = Task(
        WEIGHTS,
        lambda: WEIGHTS,
        loss,
        2,
        lambda epoch: [2 * epoch, 2 * epoch + 1],
        make_batch,
        evaluate,
        lambda name: 1,
        "rows",
    )
    train(task, TrainConfig(log_every=1, **settings), Devices(4), folder)


def steps_kept(folder):
    with closing(Checkpoints(folder / "checkpoints", Devices(4))) as checkpoints:
        kept = sorted(int(path.name) for path in (folder / "checkpoints").glob("[0-9]*"))
        return kept, checkpoints.best().step


def journal(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def test_the_best_and_the_latest_are_kept_across_a_restart(tmp_path):
    run(tmp_path, [10.0, 30.0, 20.0], epochs=3, save_every=1)
    assert steps_kept(tmp_path) == ([4, 6], 4)
    run(tmp_path, [25.0, 5.0], epochs=5, save_every=1)
    assert steps_kept(tmp_path) == ([4, 10], 4)


def test_without_dev_data_the_last_is_the_best(tmp_path):
    run(tmp_path, max_steps=5)
    assert steps_kept(tmp_path) == ([5], 5)


def test_the_rate_halves_after_its_epoch(tmp_path):
    run(tmp_path, epochs=3, halve_after=[2])
    rates = [line["learning_rate"] for line in journal(tmp_path)]
    assert rates == pytest.approx([0.004] * 4 + [0.002] * 2)


def test_berts_rate_warms_up_and_falls_to_nothing():
    rates = learning_rate(BERT_RECIPE, 1000)(np.array([0, 2900, 5800, 31900, 58000]))
    np.testing.assert_allclose(rates, [0, 1.5e-5, 3e-5, 1.5e-5, 0], atol=1e-8)


def test_only_matrices_decay_and_a_weight_can_have_its_own_rate():
    weights = {"bias": jnp.ones(1), "kernel": jnp.ones((1, 1)), "new": jnp.ones(1)}
    adamw = optimizer(BERT_RECIPE, lambda step: 0.1, lambda name: 20 if name == "new" else 1)
    updates, _ = adamw.update(weights, adamw.init(weights), weights)
    assert [each.item() for each in updates.values()] == pytest.approx([-0.1, -0.101, -2], rel=1e-4)


def test_a_state_that_is_not_finite_is_never_saved(tmp_path):
    with pytest.raises(UserError, match="finite by step 3"):
        run(tmp_path, make_batch=lambda n: rows_for(n) * (np.nan if n == 2 else 1), save_every=1)
    assert steps_kept(tmp_path) == ([2], 2)


def test_a_step_is_the_same_on_one_device_and_on_two_with_an_empty_row():
    rows, results = rows_for(0) * np.array([[1], [1], [1], [0]], np.float32), []
    one = Devices(1)
    one.rows = 3
    for devices in one, Devices(3):
        stepper = Stepper(loss, TrainConfig(average_decay=0.9), 1, devices, lambda name: 1)
        state = devices.share(stepper.start(WEIGHTS))
        results.append(stepper(state, devices.split(rows[: devices.rows]), 0))
    assert devices.mesh.size == 2
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5), *results)
    state, report = results[0]
    assert report.turns == 3
    np.testing.assert_allclose(np.abs(state.weights["w"]), 0.004, rtol=1e-4)  # Adamax's first step.
    np.testing.assert_allclose(state.served["w"], 0.9 * state.weights["w"], rtol=1e-5)
