"""Building a run from its config, and taking it to its final scores."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

from grmr_jax.data.sources import LAYOUTS, write_predictions
from grmr_jax.layers.blueprint import Weights
from grmr_jax.memory.rules import find_rule
from grmr_jax.readers.examples import IGNORED, collate, plan_batches
from grmr_jax.readers.grmr.config import FeatureSpec
from grmr_jax.runs.config import Config
from grmr_jax.runs.evaluate import load_best
from grmr_jax.runs.folder import Manifest, RunFolder
from grmr_jax.runs.model import Model
from grmr_jax.runs.splits import Split, open_run_splits
from grmr_jax.training import loop
from grmr_jax.training.checkpoints import Metrics

log = logging.getLogger(__name__)

_PREDICTION_SUFFIX = {"coqa": "json", "quac": "jsonl"}


def train(config: Config, workdir: Path) -> dict[str, Any]:
    """Start or resume the run in `workdir`. Gives the best checkpoint's step and its scores."""
    folder = RunFolder(workdir)
    find_rule(config.model.memory)
    folder.check(config)
    splits, spec = open_run_splits(config)
    held_out = {name: split for name, split in splits.items() if name != "train"}
    for split in held_out.values():
        split.scored()  # Data that can't be scored should fail now, not after an epoch.
    manifest = _manifest(splits, spec)
    folder.check(config, manifest)
    if result := folder.result():
        log.info("%s is finished. Nothing was changed.", workdir)
        return result

    model = Model(config, manifest)
    with folder.claim(config, manifest):
        loop.train(_task(config, model, splits), config.train, model.devices, folder.path)
        result = _report(folder, model, held_out)
        folder.finish(result)
    return result


def prediction_file(workdir: Path, split: str, layout: str) -> Path:
    return workdir.expanduser() / f"predictions.{split}.{_PREDICTION_SUFFIX[layout]}"


def _manifest(splits: dict[str, Split], spec: FeatureSpec) -> Manifest:
    datasets = splits["train"].datasets
    answers = (turn.answer for dataset in datasets for turn in dataset.turns())
    return Manifest(
        data={name: [each.fingerprint() for each in s.datasets] for name, s in splits.items()},
        features=spec,
        max_answer_tokens=max(LAYOUTS[each.layout].MAX_ANSWER_TOKENS for each in datasets),
        dialog_acts=any(answer and (answer.yesno or answer.followup) for answer in answers),
    )


def _task(config: Config, model: Model, splits: dict[str, Split]) -> loop.Task:
    examples, rows = splits["train"].examples, model.devices.rows
    plan = plan_batches(examples, config.train.batch_size, config.train.shapes)
    turns = sum(len(example.turns) for example in examples)
    weights = sum(shape.size for shape in model.blueprint.shapes.values())
    log.info("Training %s weights on %s in %s.", f"{weights:,}", model.devices, model.dtype)
    log.info(
        "%d turns in %d batches. Shapes to compile: %d. Padding: %.0f%% of the work.",
        *(turns, len(plan), len(plan.groups), 100 * plan.padding(rows)),
    )
    if lost := sum(int((example.targets[:, 0] == IGNORED).sum()) for example in examples):
        log.warning("%d answers share no word with their passage and aren't trained on.", lost)

    def evaluate(weights: Weights) -> Metrics:
        scores = model.evaluate(weights, splits["dev"], threshold=None).scores
        return {name: value for name, value in scores.items() if isinstance(value, float)}

    return loop.Task(
        init=partial(model.blueprint.init, config.train.seed),
        loss=model.loss,
        steps_per_epoch=len(plan),
        epoch=partial(plan.epoch, config.train.seed),
        make_batch=partial(collate, examples, rows=rows),
        evaluate=evaluate if "dev" in splits else None,
    )


def _report(folder: RunFolder, model: Model, splits: dict[str, Split]) -> dict[str, Any]:
    trained, scores = load_best(folder, model), {}
    for name, split in splits.items():
        dataset, predictions, scores[name] = model.evaluate(
            trained.weights, split, trained.unknown_threshold
        )
        write_predictions(prediction_file(folder.path, name, dataset.layout), dataset, predictions)
    return {"step": trained.step, "scores": scores}
