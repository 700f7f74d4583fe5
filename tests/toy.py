"""A linear model that compiles at once, for tests of the trainer."""

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath

from grmr_jax.training.checkpoints import Checkpoints
from grmr_jax.training.config import TrainConfig
from grmr_jax.training.devices import Devices
from grmr_jax.training.loop import Task, train

WEIGHTS = {"w": np.zeros(4096, np.float32)}


def loss(weights, rows, keys):
    """Rows of zeros are padding."""
    noise = jax.vmap(jax.random.normal)(keys)
    real = rows.any(axis=1)
    return jnp.sum((rows @ weights["w"] - 1 - noise / 10) ** 2, where=real), real.sum()


def rows_for(request, rows):
    """A batch has three real rows."""
    real = np.random.default_rng(request).uniform(0.01, 0.02, (3, 4096)) * [[1], [2], [-0.5]]
    return np.pad(real, [(0, rows.stop), (0, 0)]).astype(np.float32)[rows.start : rows.stop]


def run(folder, scores=None, make_batch=rows_for, evaluate=None, **settings):
    task = Task(
        shapes=WEIGHTS,
        init=lambda: WEIGHTS,
        loss=loss,
        steps_per_epoch=2,
        epoch=lambda number: [2 * number, 2 * number + 1],
        largest=lambda requests: sorted(requests)[-1:],
        make_batch=make_batch,
        evaluate=evaluate or (scores and (lambda step, weights: {"f1": scores.pop(0)})),
        rate_factor=lambda name: 1,
        unit="rows",
        padding=0.25,
    )
    config = TrainConfig(**{"batch_size": 3, "log_every": 1, **settings})
    train(task, config, Devices(config.rows_at_once), epath.Path(folder))


def steps_kept(folder):
    """And which of them is served."""
    kept = sorted(int(path.name) for path in (folder / "checkpoints").glob("[0-9]*"))
    return kept, Checkpoints(epath.Path(folder / "checkpoints")).load_best(WEIGHTS)[0].step
