"""The training loop. The step number is all that it needs to find its place in the data."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm.contrib.logging import logging_redirect_tqdm

from grmr_jax.errors import UserError
from grmr_jax.layers.blueprint import Weights
from grmr_jax.progress import progress
from grmr_jax.training.checkpoints import RANKED_BY, Checkpoints, Metrics
from grmr_jax.training.config import TrainConfig
from grmr_jax.training.devices import Devices
from grmr_jax.training.journal import Journal
from grmr_jax.training.step import Loss, Report, State, Stepper

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    shapes: Weights
    init: Callable[[], Weights]
    loss: Loss
    steps_per_epoch: int
    epoch: Callable[[int], Sequence[Any]]  # From an epoch's number to a request for each step.
    make_batch: Callable[[Any], Any]  # From a request to arrays with a row for each example.
    evaluate: Callable[[int, Weights], Metrics] | None  # Given the step.
    rate_factor: Callable[[str], float]  # From a weight's name to its share of the learning rate.
    unit: str  # What the loss counts.


def train(task: Task, config: TrainConfig, devices: Devices, folder: Path) -> None:
    """Train to the last step, from the latest checkpoint in `folder` if there is one."""
    stepper = Stepper(task.loss, config, task.steps_per_epoch, devices, task.rate_factor)
    last = config.total_steps(task.steps_per_epoch)
    with closing(Checkpoints(folder / "checkpoints", devices, writer=True)) as checkpoints:
        first, state = _resume(task, stepper, checkpoints, devices)
        batches = devices.prefetch(task.make_batch, _requests(task, first, last))
        with (
            closing(Journal(folder, first)) as journal,
            logging_redirect_tqdm(),
            progress(None, "Training", "steps", initial=first, total=last, delay=0) as bar,
        ):
            reports: list[Report] = []
            began = time.perf_counter()
            for step, batch in enumerate(batches, start=first + 1):
                state, report = stepper(state, batch, step - 1)
                # Waiting for the step before leaves the devices busy and keeps the bar true.
                jax.block_until_ready(reports[-1:])
                reports.append(report)
                bar.update()

                ends_epoch = step % task.steps_per_epoch == 0 or step == last
                saves = ends_epoch or step % config.save_every == 0
                if not (saves or step % config.log_every == 0):
                    continue
                epoch = step / task.steps_per_epoch
                metrics = {"epoch": epoch, **_summarise(reports, began, step, task.unit)}
                journal.record(step, "train", metrics)
                speed = f"{metrics[f'{task.unit}_per_second']:.3g} {task.unit}/s"
                status = f"epoch {epoch:.1f}, loss {metrics['loss']:.3f}, {speed}"
                bar.set_postfix_str(status, refresh=False)
                scores = None
                if ends_epoch and task.evaluate:
                    scores = task.evaluate(step, state.served)
                    journal.record(step, "dev", {"epoch": epoch, **scores})
                    log.info("Epoch %.3g: dev F1 %.1f", epoch, scores[RANKED_BY])
                if saves:
                    checkpoints.save(step, state, scores)
                reports, began = [], time.perf_counter()


def _resume(
    task: Task, stepper: Stepper, checkpoints: Checkpoints, devices: Devices
) -> tuple[int, State]:
    latest = checkpoints.latest()
    if latest is None:
        return 0, devices.share(jax.jit(stepper.start)(task.init()))
    log.info("Resuming after step %d.", latest.step)
    shapes = jax.eval_shape(stepper.start, task.shapes)
    return latest.step, checkpoints.load_state(latest.step, shapes)


def _requests(task: Task, first: int, last: int) -> Iterator[Any]:
    epoch, done = divmod(first, task.steps_per_epoch)
    return islice(chain.from_iterable(map(task.epoch, count(epoch))), done, done + last - first)


def _summarise(reports: list[Report], began: float, step: int, unit: str) -> dict[str, float]:
    """The means since the last summary. Every save follows one, so no damaged state is saved."""
    losses, turns, norms, rates = np.array(jax.device_get(reports), float).T
    if not np.isfinite([losses, norms]).all():
        raise UserError(
            f"The loss or its gradient stopped being finite by step {step}. The checkpoints are "
            "from before that. Start a new run with a lower train.learning_rate."
        )
    return {
        "loss": float(losses @ turns / max(turns.sum(), 1)),
        "gradient_norm": float(norms.mean()),
        "learning_rate": float(rates[-1]),
        f"{unit}_per_second": float(turns.sum() / (time.perf_counter() - began)),
    }
