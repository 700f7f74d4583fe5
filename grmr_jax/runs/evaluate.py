"""Scoring a run's best checkpoint."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from etils import epath

from grmr_jax.errors import UserError
from grmr_jax.layers.blueprint import Weights
from grmr_jax.runs.config import parse_overrides
from grmr_jax.runs.folder import RunFolder
from grmr_jax.runs.model import Evaluation, HistoryMode, Model
from grmr_jax.runs.recipes import recipe_of_run
from grmr_jax.runs.splits import open_splits
from grmr_jax.settings import Settings
from grmr_jax.training.checkpoints import Checkpoints

log = logging.getLogger(__name__)

_ADJUSTABLE = (
    *("answers.", "features.", "model.precision", "model.selection", "model.unroll"),
    *("train.batch_size", "train.accumulate"),
)


class Trained(NamedTuple):
    step: int
    weights: Weights
    unknown_threshold: float


def load_best(folder: RunFolder, model: Model) -> Trained:
    found = Checkpoints(folder.checkpoints).load_best(model.blueprint.shapes)
    if found is None:
        raise UserError(f"{folder.path} has no checkpoint yet. Train it first.")
    (step, metrics), weights = found
    return Trained(step, model.devices.place(weights), metrics.get("unknown_threshold", 0.0))


def evaluate(
    run: epath.PathLike, data: str, overrides: Iterable[str] = (), history: HistoryMode = "gold"
) -> Evaluation:
    folder, changes = RunFolder(run), parse_overrides(overrides)
    stored, manifest = folder.read()
    config = stored.updated(changes)
    for key in changes:
        if not key.startswith(_ADJUSTABLE) and config.flat()[key] != stored.flat()[key]:
            raise UserError(
                f"--set {key}: that was fixed in training. An evaluation can change answers.*, "
                f"features.*, {', '.join(_ADJUSTABLE[2:])}."
            )
    model = Model(config, manifest, recipe_of_run(config, manifest, folder))
    trained = load_best(folder, model)
    split = open_splits({"data": [data]}, model.recipe)["data"]
    chosen = any(key.startswith("features.") for key in changes)
    _check_features(split.parts[0].spec, manifest.features, chosen)
    log.info("Step %d of %s, on %s in %s.", trained.step, run, model.devices, model.dtype)
    return model.evaluate(trained.weights, split, trained.unknown_threshold, history)


def _check_features(found: Settings, trained: Settings, chosen_by_user: bool) -> None:
    differing = {name for name, value in found if value != getattr(trained, name)}
    if chosen_by_user and differing and differing <= {"pipeline", "vectors"}:
        log.warning("These features are not those that the model was trained with.")
    elif differing:
        raise UserError(
            f"The features differ from those of training in: {', '.join(sorted(differing))}. "
            "Name the original ones with --set features.spacy=... and --set features.vectors=..."
        )
