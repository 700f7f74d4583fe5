"""Running the command line, and the tiny models that several tests train with it."""

import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner
from samples import ENCODERS, STORY, TINY_SCAN, own_file, quac_file, saved, saved_lines

from grmr_jax.cli.main import main
from grmr_jax.runs.config import load_config
from grmr_jax.runs.overrides import parse_overrides

ROOT = Path(__file__).parents[1]


def grmr(*arguments, status=0, input=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def python_without(modules, *arguments, input=None):
    """Run the command in a new process that can't import `modules`."""
    code = f"import sys; sys.modules.update(dict.fromkeys({modules})); import grmr_jax.__main__"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    result = subprocess.run(command, input=input, capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 0, result.stderr
    return result.stdout


def train_tiny(reader, folder, changes=()):
    """Gives the run. BERT gets QuAC's layout, and the others the project's."""
    settings = {"model.precision": "float32", "train.batch_size": 2, "train.shapes": 1}
    settings["train.max_steps"] = 1
    if reader == "grmr":
        words = dict.fromkeys(STORY.lower().split())
        lines = (f"{word} {n % 3 - 1} {n % 5 / 2 - 1} {n / 9}\n" for n, word in enumerate(words))
        (folder / "vectors.txt").write_text("".join(lines), encoding="utf-8")
        data, preset = saved_lines(folder / "data.jsonl", own_file()), "demo"
        settings |= {"features.vectors": folder / "vectors.txt", "model.hidden": 4}
    elif reader == "scan":
        data, preset = saved_lines(folder / "data.jsonl", own_file()), "scan_coqa_small"
        settings |= TINY_SCAN | {"train.max_steps": 3, "train.epochs": 3}
    else:
        data, preset = saved(folder / "data.json", quac_file()), "impfeat_quac"
        settings |= {
            "model.encoder": ENCODERS / "bert",
            "model.history": "[impfeat, markers, pha, poshae]",
            "model.window": 64,
            "model.question_tokens": 24,
            "model.stride": 20,
        }
    settings |= {"data.train": data, "data.dev": data, "data.test": "null"}
    settings |= {"answers.unknown_threshold": 5}  # Or an untrained model says little else.
    grmr("train", preset, "--workdir", folder / "run", *as_options(settings | dict(changes)))
    return folder / "run"


def configured(name, overrides=()):
    """A config, with changes as `--set` takes them."""
    return load_config(name, parse_overrides(overrides))
