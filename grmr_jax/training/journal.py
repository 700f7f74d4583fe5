"""A run's metrics, as JSON lines and for TensorBoard. Only the first host writes them."""

import json
import logging
import time
from collections.abc import Mapping

from grmr_jax.files import write_text
from grmr_jax.locations import AnyPath
from grmr_jax.training import hosts
from grmr_jax.training.board import Board

log = logging.getLogger(__name__)

# A bucket's files can't be appended to, so they are written whole, and not too often.
_SECONDS_BETWEEN_WRITES = 10


class Journal:
    def __init__(self, folder: AnyPath, resumed_at: int) -> None:
        """Forgets what was recorded after step `resumed_at`, since those steps will run again."""
        self._path, self._written = folder / "metrics.jsonl", -float("inf")
        self._board = Board(folder, resumed_at + 1)
        self._lines: dict[tuple[int, str], str] = {}
        if hosts.is_first() and self._path.exists():
            for line in self._path.read_bytes().splitlines():
                try:
                    entry = json.loads(line)
                    if entry["step"] <= resumed_at:
                        self._lines[entry["step"], entry["split"]] = json.dumps(entry)
                except (ValueError, KeyError, TypeError):
                    log.warning("A damaged line of %s is left out.", self._path)

    def record(self, step: int, split: str, metrics: Mapping[str, float], *, flush: bool) -> None:
        if not hosts.is_first():
            return
        self._lines[step, split] = json.dumps({"step": step, "split": split, **metrics})
        self._board.add(step, {f"{split}/{name}": value for name, value in metrics.items()})
        if flush or time.monotonic() > self._written + _SECONDS_BETWEEN_WRITES:
            try:
                write_text(self._path, "".join(f"{line}\n" for line in self._lines.values()))
                self._board.write()
            except Exception as error:  # No fault of the log may cost a checkpoint.
                log.warning("The metrics will be written with the next ones: %s", error)
            self._written = time.monotonic()
