"""What the steps report, summed up for the log."""

import logging
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from grmr_jax.training.step import Report

log = logging.getLogger(__name__)

MAX_FAILURES = 5


class Meter:
    def __init__(self, unit: str) -> None:
        self._unit = unit
        self._running: tuple[int, Report] | None = None
        self._failures = 0
        self.diverged = False  # Whether MAX_FAILURES steps in a row were not finite.
        self._making = 0.0  # The processor time of the thread that makes the batches.
        self.restart()

    def restart(self) -> None:
        self._reports: list[Report] = []
        self._began, self._host_before = time.perf_counter(), self._host_seconds()

    def timed(self, make_batch: Callable[..., Any]) -> Callable[..., Any]:
        def make(*request: Any) -> Any:
            batch, self._making = make_batch(*request), time.thread_time()
            return batch

        return make

    def add(self, step: int, report: Report) -> None:
        """Waits only for the step before, which leaves the devices busy."""
        self._read()
        self._running = step, report

    def summary(self) -> dict[str, float]:
        """The means over the finite steps since the restart."""
        self._read()
        losses, turns, norms, rates, finite = np.array(self._reports, float).T
        kept = finite > 0
        means = {"learning_rate": rates[-1], "skipped_steps": np.sum(~kept)}
        seconds = time.perf_counter() - self._began
        means[f"{self._unit}_per_second"] = turns.sum() / seconds
        means["seconds"] = seconds
        means["host_share"] = (self._host_seconds() - self._host_before) / seconds
        if kept.any():
            means["loss"] = losses[kept] @ turns[kept] / max(turns[kept].sum(), 1)
            means["gradient_norm"] = norms[kept].mean()
        return {name: float(value) for name, value in means.items()}

    def _host_seconds(self) -> float:
        return time.thread_time() + self._making

    def _read(self) -> None:
        if self._running:
            (step, report), self._running = jax.device_get(self._running), None
            self._reports.append(report)
            self._failures = 0 if report.finite else self._failures + 1
            self.diverged |= self._failures >= MAX_FAILURES
            if not report.finite:
                log.warning("Step %d is skipped: its loss or gradient is not finite.", step)
