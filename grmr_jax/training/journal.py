"""A run's metrics, as JSON lines and as TensorBoard files."""

import json
from collections.abc import Mapping
from pathlib import Path

from tensorboardX import SummaryWriter

from grmr_jax.files import read_text, write_text


class Journal:
    def __init__(self, folder: Path, resumed_at: int) -> None:
        """Forgets what was recorded after step `resumed_at`, since those steps will run again."""
        self._path = folder / "metrics.jsonl"
        if self._path.exists():
            *whole_lines, _ = read_text(self._path).split("\n")
            kept = (line for line in whole_lines if json.loads(line)["step"] <= resumed_at)
            write_text(self._path, "".join(f"{line}\n" for line in kept))
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=resumed_at + 1)

    def record(self, step: int, split: str, metrics: Mapping[str, float]) -> None:
        with self._path.open("a") as lines:
            print(json.dumps({"step": step, "split": split, **metrics}), file=lines)
        for name, value in metrics.items():
            self._board.add_scalar(f"{split}/{name}", value, step)

    def close(self) -> None:
        self._board.close()
