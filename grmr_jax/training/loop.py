"""The training loop. The step number is all that it needs to find its place in the data."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice
from typing import Any

import jax
import jax.numpy as jnp
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from grmr_jax.errors import Interrupted, UserError
from grmr_jax.layers.model_def import Weights
from grmr_jax.locations import AnyPath
from grmr_jax.progress import progress
from grmr_jax.training import board, footprint, hosts, interrupts
from grmr_jax.training.checkpoints import RANKED_BY, Checkpoints, Metrics, Saved
from grmr_jax.training.config import TrainConfig
from grmr_jax.training.devices import Devices
from grmr_jax.training.journal import Journal
from grmr_jax.training.meter import MAX_FAILURES, Meter
from grmr_jax.training.step import Loss, Report, State, Stepper

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    shapes: Weights
    init: Callable[[], Weights]
    loss: Loss
    steps_per_epoch: int
    epoch: Callable[[int], Sequence[Any]]  # From an epoch's number to a request for each step.
    largest: Callable[[Iterable[Any]], Sequence[Any]]  # The requests that may need most memory.
    make_batch: Callable[[Any, range], Any]  # Some rows of a request. Past its end they pad.
    evaluate: Callable[[int, Weights], Metrics] | None  # Given the step.
    rate_factor: Callable[[str], float]  # From a weight's name to its share of the learning rate.
    unit: str  # What the loss counts.
    padding: float  # Its share of an epoch's work.
    is_pretrained: bool = False  # Whether the first weights are scored too, and may stay the best.


def train(task: Task, config: TrainConfig, devices: Devices, folder: AnyPath) -> None:
    """Train to the last step, from the latest checkpoint in `folder` if there is one."""
    checkpoints = Checkpoints(folder / "checkpoints")
    with footprint.explained(), logging_redirect_tqdm():
        training = _Training(task, config, devices, checkpoints, folder)
        with interrupts.deferred(), closing(checkpoints):
            training.run()


class _Training:
    def __init__(
        self,
        task: Task,
        config: TrainConfig,
        devices: Devices,
        checkpoints: Checkpoints,
        folder: AnyPath,
    ) -> None:
        self._task, self._config, self._devices, self._folder = task, config, devices, folder
        self._stepper = Stepper(
            task.loss, task.shapes, config, task.steps_per_epoch, devices, task.rate_factor
        )
        self._checkpoints = checkpoints
        self._last = config.total_steps(task.steps_per_epoch)
        found = checkpoints.resume(self._stepper.shapes)
        self._is_new = found is None
        self._step, self._state, self._scored = self._resume(found)
        footprint.release_freed()
        self._try_largest()
        if self._step < self._last:
            checkpoints.try_out(devices.place({"trial": jnp.arange(8.0)}))
        self._journal = Journal(folder, self._step)

    def run(self) -> None:
        config, own = self._config, self._devices.own(self._stepper.rows)
        scores_start = self._task.is_pretrained and self._task.evaluate
        if (self._step or scores_start) and self._ends_epoch() and not self._scored:
            if self._is_new:
                self._checkpoints.save(self._step, self._state)
            self._evaluate()
        meter, saved_at = Meter(self._task.unit), time.monotonic()
        batches = self._devices.prefetch(meter.timed(self._task.make_batch), self._requests(), own)
        bar = progress(None, "Training", "steps", initial=self._step, total=self._last, delay=0)
        with bar:
            for batch in batches:
                # All hosts must agree. Asked after the step, they would wait for it to end.
                minutes = (time.monotonic() - saved_at) / 60
                signal, overdue = hosts.highest(interrupts.pending(), minutes > config.save_minutes)
                meter.add(self._step + 1, self._advance(batch))
                bar.update()

                stops = bool(signal) or meter.diverged
                is_due = overdue or (config.save_every and self._step % config.save_every == 0)
                saves = stops or is_due or self._ends_epoch()
                if not (saves or self._step % config.log_every == 0):
                    continue
                self._log(meter.summary(), bar, flush=bool(saves))
                if saves:
                    self._checkpoints.save(self._step, self._state)
                    saved_at = time.monotonic()
                if stops:
                    raise Interrupted(signal) if signal else self._divergence()
                if self._ends_epoch():
                    self._evaluate()
                meter.restart()
        self._checkpoints.wait()
        interrupts.check()
        if meter.diverged:
            raise self._divergence()

    def _divergence(self) -> UserError:
        return UserError(
            f"{MAX_FAILURES} steps in a row had a loss or gradient that is not finite. None was "
            f"applied, and the last good state is saved as step {self._step}. Start a new run "
            "with a lower train.learning_rate."
        )

    def _resume(self, found: tuple[Saved, State] | None) -> tuple[int, State, bool]:
        """The step, the state after it, and whether that has been evaluated."""
        if found is None:
            return 0, self._stepper.start(self._task.init()), False
        saved, state = found
        log.info("Resuming after step %d.", saved.step)
        return saved.step, self._stepper.place(state), bool(saved.metrics)

    def _try_largest(self) -> None:
        """A run that won't fit should fail now, and not in the middle of an epoch."""
        rows = self._stepper.rows
        own = self._devices.own(rows)
        past_the_end = range(rows + own.start, rows + own.stop)
        a_whole_epoch = islice(self._requests(), 2 * self._task.steps_per_epoch)
        for request in self._task.largest(a_whole_epoch):
            padding = self._devices.split(self._task.make_batch(request, past_the_end))
            self._state = self._stepper.dry_run(self._state, padding)

    def _requests(self) -> Iterator[Any]:
        """Those of the steps that are left."""
        epoch, done = divmod(self._step, self._task.steps_per_epoch)
        onward = chain.from_iterable(map(self._task.epoch, count(epoch)))
        return islice(onward, done, done + self._last - self._step)

    def _advance(self, batch: Any) -> Report:
        take_step = partial(self._stepper, self._state, batch, self._step)
        self._step += 1
        if self._step == self._config.profile_step and hosts.is_first():
            jax.block_until_ready(self._state)
            with jax.profiler.trace(str(self._folder / board.FOLDER)):
                self._state, report = jax.block_until_ready(take_step())
        else:
            self._state, report = take_step()
        return report

    def _ends_epoch(self) -> bool:
        return self._step % self._task.steps_per_epoch == 0 or self._step == self._last

    def _log(self, summary: Metrics, bar: tqdm, *, flush: bool) -> None:
        epoch, unit = self._step / self._task.steps_per_epoch, self._task.unit
        metrics = {"epoch": epoch, **summary, "padding": self._task.padding}
        metrics["peak_memory_mib"] = footprint.peak_bytes(self._devices) / 2**20
        self._journal.record(self._step, "train", metrics, flush=flush)
        status = (
            f"epoch {epoch:.1f}, loss {metrics.get('loss', float('nan')):.3f}, "
            f"{metrics[f'{unit}_per_second']:.3g} {unit}/s, {metrics['peak_memory_mib']:.0f} MiB"
        )
        bar.set_postfix_str(status, refresh=False)

    def _evaluate(self) -> None:
        if self._task.evaluate:
            epoch = self._step / self._task.steps_per_epoch
            scores = self._task.evaluate(self._step, self._state.served)
            self._journal.record(self._step, "dev", {"epoch": epoch, **scores}, flush=True)
            self._checkpoints.rank(self._step, scores)
            log.info("Epoch %.3g: dev F1 %.1f", epoch, scores[RANKED_BY])
            footprint.release_freed()
