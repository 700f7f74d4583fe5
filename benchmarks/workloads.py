"""The same work for this project and for a PyTorch baseline."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from generated import QUESTION, WORDS, single_pieces, write_mixed, write_stories

HERE = Path(__file__).parent
BASELINES = HERE / "baselines"


class Sizes(NamedTuple):
    batch: int
    tokens: int
    turns: int

    def __str__(self) -> str:
        return f"batch {self.batch}, {self.tokens} tokens, {self.turns} turns"


def common_options(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    for name, default in {"batch": 8, "tokens": 352, "turns": 15, "steps": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--torch-python", default=sys.executable)
    parser.add_argument("--spacy", default="blank:en", help="The pipeline, where text is read.")
    return parser


@dataclass(frozen=True)
class Workload:
    scratch: Path
    preset: str
    settings: Mapping[str, object]
    unit: str
    timed: Sequence[int]  # The steps that count, from 0. The first of each shape compiles.
    asked: Path  # The data that is answered,
    ways: Sequence[str]  # and which of answering.py's ways are timed.
    baseline: Sequence[object]  # A script and its options.

    def train(self, more: Sequence[str], workdir: str, program: Path | None = None) -> list[Any]:
        """The run's log, with a line for each step."""
        fixed = {"data.dev": "null", "train.max_steps": max(self.timed) + 1, "train.log_every": 1}
        written = [*(f"{key}={value}" for key, value in (fixed | self.settings).items()), *more]
        command = [sys.executable, *([program] if program else ["-m", "grmr_jax"]), "train"]
        self._run(*command, self.preset, "--workdir", workdir, *(f"--set={s}" for s in written))
        return list(map(json.loads, Path(workdir, "metrics.jsonl").read_text().splitlines()))

    def ours(self, more: Sequence[str], precision: str) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as workdir:
            began = time.perf_counter()
            log = self.train([f"model.precision={precision}", *more], workdir)
            wall = time.perf_counter() - began
            answering = sys.executable, HERE / "answering.py", workdir, self.asked
            answered = [json.loads(self._run(*answering, way)) for way in self.ways]
        steps = [log[number] for number in self.timed]
        seconds = sum(step["seconds"] for step in steps)
        done = sum(step["seconds"] * step[f"{self.unit}_per_second"] for step in steps)
        return {
            "training /s": done / seconds,
            "host's share of a step, %": 100 * median(step["host_share"] for step in steps),
            "train's start, compiling and end, s": wall - seconds / len(steps) * len(log),
            **ChainMap(*reversed(answered)),
        }

    def their_output(self, python: str, precision: str) -> dict[str, Any]:
        return json.loads(output_of(python, *self.baseline, f"--dtype={precision}"))

    def theirs(self, python: str, precision: str, *, on_cpu: bool) -> dict[str, float]:
        result = self.their_output(python, precision)
        if (result["device"] == "cpu") != on_cpu:
            sys.exit(f"PyTorch runs on {result['device']}. Install both for the same device.")
        rates = {
            "training /s": result[f"train_{self.unit}_per_s"],
            "prediction /s": result[f"predict_{self.unit}_per_s"],
        }
        return rates | ({"ask /s": 1000 / result["ask_ms"]} if "ask" in self.ways else {})

    def _run(self, *command: object) -> str:
        """The first round finds no compiled program, and the later ones do."""
        return output_of(*command, JAX_COMPILATION_CACHE_DIR=str(self.scratch / "compiled"))


def grmr(scratch: Path, sizes: Sizes, steps: int, spacy: str | None = None) -> Workload:
    """The paper's model on random text. With `spacy`, what goes through that is timed too."""
    data = scratch / "data.json"
    batches = max(steps + 1, 30 // sizes.turns)  # Or opening the data would be much of the time.
    write_stories(data, WORDS, sizes.batch * batches, sizes.tokens, sizes.turns)
    settings = {"data.train": data, "features.vectors": "random:300"}
    settings |= {"features.spacy": spacy or "blank:en"}
    settings |= {"train.batch_size": sizes.batch}
    options = sizes._asdict() | {"question": QUESTION, "repeats": steps}
    baseline = BASELINES / "grmr_torch.py", *(f"--{k}={v}" for k, v in options.items())
    timed, ways = range(1, steps + 1), ["eval", "text", "ask"] if spacy else ["eval"]
    return Workload(scratch, "grmr_coqa", settings, "turns", timed, data, ways, baseline)


def mixed_grmr(
    scratch: Path, batch: int, steps: int, spacy: str, files: Sequence[Path]
) -> Workload:
    """PyTorch trains on the same batches, and pads each only to its own longest passage."""
    train, dev = files or (
        write_mixed(scratch / name, WORDS, n) for name, n in (("a", 320), ("b", 50))
    )
    settings = {"data.train": train, "data.dev": dev, "features.vectors": "random:300"}
    settings |= {"train.batch_size": batch, "features.spacy": spacy}
    timed, batches, held_out = planned("grmr_coqa", settings, 3 * steps)
    held_out.sort(reverse=True)
    sorted_batches = [held_out[at : at + batch] for at in range(0, len(held_out), batch)]
    (sizes := scratch / "sizes.json").write_text(json.dumps([batches, sorted_batches]))
    baseline = BASELINES / "grmr_torch_batches.py", sizes
    settings["data.dev"] = "null"
    return Workload(scratch, "grmr_coqa", settings, "turns", timed, dev, ["eval", "text"], baseline)


def bert(scratch: Path, steps: int, files: Sequence[Path], batch: int = 4) -> Workload:
    """Windows with their history, against the baseline's full windows without one."""
    dev, train = scratch / "dev.json", files[0] if files else scratch / "train.json"
    if files:
        dev.write_text(json.dumps({"data": json.loads(files[1].read_text())["data"][:4]}))
    else:
        for path, stories in (train, 20), (dev, 4):
            write_stories(path, single_pieces(), stories, tokens=490, turns=7)
    settings = {"data.train": train, "train.batch_size": batch}
    timed, *_ = planned("impfeat_quac", settings | {"data.dev": dev}, 2 * steps)
    baseline = BASELINES / "bert_torch.py", f"--batch={batch}", f"--repeats={steps}"
    return Workload(scratch, "impfeat_quac", settings, "windows", timed, dev, ["eval"], baseline)


def planned(preset: str, settings: Mapping[str, object], count: int) -> tuple[list, list, list]:
    """The first steps that compile nothing, their examples' sizes, and the dev examples' sizes."""
    from grmr_jax.readers.examples import plan_batches
    from grmr_jax.runs.config import load_config
    from grmr_jax.runs.reader_types import to_train
    from grmr_jax.runs.splits import open_run_splits

    config = load_config(preset, settings)
    reader_type, train = to_train(config), config.train
    splits = open_run_splits(config, reader_type)
    examples = reader_type.training_examples(splits["train"].parts, train.seed)
    epoch = plan_batches(examples, train.batch_size, train.shapes).epoch(train.seed, 0)
    shapes = [batch.shape for batch in epoch]
    timed = [step for step, shape in enumerate(shapes) if shapes.index(shape) < step][:count]
    batches = [[examples[index].shape for index in epoch[step].examples] for step in timed]
    return timed, batches, [each.shape for each in reader_type.examples(splits["dev"].parts)]


def output_of(*command: object, stdin: str = "", **environment: str) -> str:
    options: Any = {"input": stdin, "env": os.environ | environment}
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout
