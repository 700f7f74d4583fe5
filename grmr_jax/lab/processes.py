"""Runs in processes of their own: one after another, or one on each of several GPUs."""

import logging
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from grmr_jax.errors import Interrupted

log = logging.getLogger(__name__)


def train_apart(runs: Mapping[str, Sequence[str]], gpus: Sequence[str]) -> list[int]:
    """The exit status of `grmr train` with each run's arguments.

    A signal is passed on, so that the runs save, and then ends them all.
    """
    free, received, started = SimpleQueue[dict[str, str]](), list[int](), list[subprocess.Popen]()
    for changes in [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus] or [{}]:
        free.put(changes)

    def pass_on(number: int, _frame: object) -> None:
        received.append(number)
        for process in started:
            # A terminal sends Ctrl-C to all processes, and a second one would stop the save.
            process.terminate()

    def train(number: int, name: str) -> int:
        if received:
            return 0
        log.info("Run %d of %d: %s", number, len(runs), name)
        command, own = [sys.executable, "-m", "grmr_jax", "train", *runs[name]], free.get()
        try:
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | own) as run:
                started.append(run)
                if received:
                    run.terminate()
                return run.wait()
        finally:
            free.put(own)

    before = {each: signal.signal(each, pass_on) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        with ThreadPoolExecutor(free.qsize()) as workers:
            statuses = list(workers.map(train, range(1, len(runs) + 1), runs))
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        raise Interrupted(received[0])
    return statuses
