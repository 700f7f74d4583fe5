"""What the commands do, as functions. Each imports what it needs, and some need no JAX."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from grmr_jax.errors import UserError
from grmr_jax.locations import AnyPath, Name, locate

if TYPE_CHECKING:
    from grmr_jax.dialogs.reader import Reader

Changes = Mapping[str, Any]  # By dotted keys, as `--set` takes them.


class Run(NamedTuple):
    path: AnyPath
    step: int  # That of the best checkpoint.
    scores: dict[str, dict[str, Any]]  # By split.
    dev_f1_before: float | None = None  # Only after fine-tuning with dev data.


def load(model: Name = "ready", settings: Changes | None = None) -> "Reader":
    """Open a run's folder, a bundle, a model on the Hugging Face Hub, or the one that ships."""
    from grmr_jax.dialogs.reader import Reader
    from grmr_jax.runs.trained import Trained

    return Reader(Trained(model, settings))


def train(
    config: Name = "demo", settings: Changes | None = None, *, workdir: Name | None = None
) -> Run:
    """Train a preset or a YAML file's config, or resume its run. `model.memory` may be a class."""
    from grmr_jax.runs.finetune import config_to_train
    from grmr_jax.runs.train import train

    folder = workdir or default_workdir(config)
    result = train(config_to_train(os.fspath(config), settings or {}, folder), folder)
    return Run(locate(folder), result["step"], result["scores"], result.get("dev_f1_before"))


def evaluate(
    model: Name,
    data: Name,
    settings: Changes | None = None,
    *,
    history: Literal["gold", "predicted"] = "gold",
    predictions: Name | None = None,
) -> dict[str, Any]:
    """A model's scores on a file or a split. Its answers are written to `predictions`."""
    from grmr_jax.data import sources
    from grmr_jax.runs.evaluate import evaluate
    from grmr_jax.runs.trained import Trained
    from grmr_jax.training import hosts

    _require_choice("history", history, ("gold", "predicted"))
    if out := predictions and locate(predictions):
        sources.require_room_for_predictions(out)
    dataset, answers, scores = evaluate(Trained(model, settings), os.fspath(data), history)
    if out and hosts.is_first():
        sources.write_predictions(out, dataset, answers)
    return scores


def score(data: Name, predictions: Name | None = None, *, human: bool = False) -> dict[str, Any]:
    """The scores of a file of predictions, or with `human` of the references against each other."""
    from grmr_jax.data import sources
    from grmr_jax.metrics import scoring

    if human == (predictions is not None):
        raise UserError("Give either a file of predictions or human, and not both.")
    dataset = sources.load(name := os.fspath(data))
    sources.require_answers(dataset, name)
    if predictions is None:
        return scoring.score_humans(dataset)
    return scoring.score(dataset, sources.read_predictions(locate(predictions), dataset))


def compare(
    runs: Name | Sequence[Name],
    *,
    split: Literal["dev", "test"] = "dev",
    by: str | Sequence[str] = (),
    data: Name | Sequence[Name] = (),
) -> list[dict[str, Any]]:
    """A row for each group of runs overall, and in each slice of the breakdowns `by`."""
    from grmr_jax.lab import compare, results

    for slicing in _listed(by):
        _require_choice("by", slicing, list(compare.SLICINGS))
    groups = results.open_groups(_listed(runs), split, _listed(data))
    return [line._asdict() for line in compare.compare(groups, _listed(by))]


def export(
    model: Name,
    out: Name,
    settings: Changes | None = None,
    *,
    format: Literal["bundle", "stablehlo", "onnx"] = "bundle",
    weights: Literal["whole", "adapters", "merged"] = "whole",
    card: Name | None = None,
) -> AnyPath:
    """Write a model to a folder that stands alone, and give that folder."""
    from grmr_jax.exporting.folder import export

    _require_choice("format", format, ("bundle", "stablehlo", "onnx"))
    _require_choice("weights", weights, ("whole", "adapters", "merged"))
    export(
        model,
        folder := locate(out),
        format,
        settings or {},
        weights,
        locate(card) if card else None,
    )
    return folder


def default_workdir(config: Name) -> str:
    return f"runs/{Path(config).stem}"


def _listed(names: Name | Sequence[Name]) -> list[str]:
    several = [names] if isinstance(names, str | os.PathLike) else names
    return [os.fspath(name) for name in several]


def _require_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UserError(f"{name} is {value!r}. Choose from {', '.join(choices)}.")
