"""The same training for this project and for a PyTorch baseline, on random text."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grmr_jax.readers.bert.config import BertConfig
from grmr_jax.text import encoders

QUESTION, SPECIAL_TOKENS = 12, 3


def common_options(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--batch", type=int, help="By default 8 for GRMR and 4 for BERT.")
    parser.add_argument("--tokens", type=int, help="By default 352 for GRMR and 384 for BERT.")
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--torch-python", default=sys.executable)
    if "GRMR_SHARED" not in os.environ:
        parser.error("set GRMR_SHARED to the folder that holds baselines/")
    return parser


@dataclass(frozen=True)
class Workload:
    unit: str
    steps: int  # After a first one.
    preset: str
    settings: Mapping[str, object]
    script: str
    sizes: Mapping[str, int]  # The script's options.

    def train(self, precision: str, more: Sequence[str], program: Path | None = None) -> list[Any]:
        """The run's log, with a line for each step."""
        fixed = {"data.dev": "null", "train.max_steps": self.steps + 1, "train.log_every": 1}
        settings = {**self.settings, **fixed, "model.precision": precision}
        written = [*(f"{key}={value}" for key, value in settings.items()), *more]
        with tempfile.TemporaryDirectory() as workdir:
            command = [sys.executable, *([program] if program else ["-m", "grmr_jax"]), "train"]
            output_of(*command, self.preset, "--workdir", workdir, *(f"--set={s}" for s in written))
            return list(map(json.loads, Path(workdir, "metrics.jsonl").read_text().splitlines()))

    def baseline(self, python: str, precision: str) -> dict[str, Any]:
        options = {**self.sizes, "dtype": precision, "repeats": self.steps}
        flags = (f"--{name}={value}" for name, value in options.items())
        script = Path(os.environ["GRMR_SHARED"], "baselines", self.script)
        return json.loads(output_of(python, script, *flags))


def grmr(scratch: Path, args: argparse.Namespace) -> Workload:
    batch, tokens, data = args.batch or 8, args.tokens or 352, scratch / "data.json"
    words = [f"w{number:05}" for number in range(20000)]
    write_stories(data, words, batch * (args.steps + 1), tokens, args.turns)
    settings = {
        "data.train": data,
        "features.spacy": "blank:en",
        "features.vectors": "random:300",
        "train.batch_size": batch,
    }
    sizes = {"batch": batch, "tokens": tokens, "turns": args.turns, "question": QUESTION}
    return Workload("turns", args.steps, "grmr_coqa", settings, "grmr_torch.py", sizes)


def bert(scratch: Path, args: argparse.Namespace) -> Workload:
    """BERT-base without history, as the baseline is, on windows that are exactly full."""
    batch, tokens, data = args.batch or 4, args.tokens or 384, scratch / "data.json"
    write_stories(data, single_pieces(), batch, tokens - QUESTION - SPECIAL_TOKENS, args.steps + 1)
    settings = {
        "data.train": data,
        "model.history": "none",
        "model.window": tokens,
        "train.batch_size": batch,
    }
    sizes = {"batch": batch, "tokens": tokens}
    return Workload("windows", args.steps, "impfeat_coqa", settings, "bert_torch.py", sizes)


def single_pieces() -> list[str]:
    """Words that are one piece each to BERT-base."""
    vocabulary = encoders.locate(BertConfig().encoder, weights=False) / "vocab.txt"
    return [word for word in vocabulary.read_text().split() if word.isascii() and word.isalpha()]


def write_stories(path: Path, words: Sequence[str], stories: int, tokens: int, turns: int) -> None:
    """Random text in CoQA's layout. Each of `words` must be one token."""
    rng = random.Random(0)

    def story(number: int) -> dict[str, object]:
        passage, numbers = rng.choices(words, k=tokens), range(1, turns + 1)
        questions = (" ".join(rng.choices(words, k=QUESTION)) for _ in numbers)
        return {
            "id": number,
            "story": " ".join(passage),
            "questions": [{"turn_id": n, "input_text": next(questions)} for n in numbers],
            "answers": [{"turn_id": n, "input_text": rng.choice(passage)} for n in numbers],
        }

    path.write_text(json.dumps({"data": list(map(story, range(stories)))}))


def output_of(*command: object) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout
