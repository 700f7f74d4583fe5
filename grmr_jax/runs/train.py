"""Building a run from its config, and taking it to its final scores."""

import logging
from functools import partial
from itertools import chain
from typing import Any

from etils import epath

from grmr_jax.data.plan import largest
from grmr_jax.data.sources import write_predictions
from grmr_jax.layers.blueprint import Weights
from grmr_jax.readers.examples import IGNORED, collate, plan_batches
from grmr_jax.readers.recipe import Recipe
from grmr_jax.runs.config import Config
from grmr_jax.runs.evaluate import load_best
from grmr_jax.runs.folder import Manifest, RunFolder
from grmr_jax.runs.model import Evaluation, Model
from grmr_jax.runs.recipes import recipe_to_train
from grmr_jax.runs.splits import Split, open_run_splits
from grmr_jax.training import hosts, loop
from grmr_jax.training.checkpoints import Metrics

log = logging.getLogger(__name__)

_PREDICTION_SUFFIX = {"coqa": "json", "quac": "jsonl"}


def train(config: Config, workdir: epath.PathLike) -> dict[str, Any]:
    """Start or resume the run in `workdir`. Gives the best checkpoint's step and its scores."""
    folder = RunFolder(workdir)
    recipe = recipe_to_train(config)
    folder.check(config)
    splits = open_run_splits(config, recipe)
    held_out = {name: split for name, split in splits.items() if name != "train"}
    for split in held_out.values():
        split.scored()  # Data that can't be scored should fail now, not after an epoch.
    manifest = _manifest(splits, recipe)
    folder.check(config, manifest)
    if result := folder.result():
        log.info("%s is finished. Nothing was changed.", workdir)
        return result

    model, on_dev = Model(config, manifest, recipe), dict[int, Evaluation]()
    task = _task(config, model, splits, on_dev)
    with folder.claim(config, manifest, recipe.files()):
        loop.train(task, config.train, model.devices, folder.path)
        result = _report(folder, model, held_out, on_dev)
        folder.finish(result)
    return result


def prediction_file(workdir: epath.PathLike, split: str, layout: str) -> epath.Path:
    return RunFolder(workdir).path / f"predictions.{split}.{_PREDICTION_SUFFIX[layout]}"


def _manifest(splits: dict[str, Split], recipe: Recipe) -> Manifest:
    datasets = splits["train"].datasets
    answers = (turn.answer for dataset in datasets for turn in dataset.turns())
    return Manifest(
        data={name: [each.fingerprint() for each in s.datasets] for name, s in splits.items()},
        features=splits["train"].parts[0].spec,
        max_answer_tokens=max(map(recipe.max_answer_tokens, datasets)),
        dialog_acts=any(answer and (answer.yesno or answer.followup) for answer in answers),
    )


def _task(
    config: Config, model: Model, splits: dict[str, Split], on_dev: dict[int, Evaluation]
) -> loop.Task:
    """Its evaluations go into `on_dev` by their step, so that the best needn't be made again."""
    recipe = model.recipe
    # Read before the run's folder is touched, in case the file is faulty.
    pretrained = recipe.pretrained(model.blueprint.shapes)
    examples = recipe.training_examples(splits["train"].parts, config.train.seed)
    plan = plan_batches(examples, config.train.batch_size, config.train.shapes)
    padding = plan.padding(model.devices.rows * config.train.accumulate)
    turns = sum(len(example.turns) for example in examples)
    weights = sum(shape.size for shape in model.blueprint.shapes.values())
    log.info("Training %s weights on %s in %s.", f"{weights:,}", model.devices, model.dtype)
    log.info(
        "%d %s in %d batches. Shapes to compile: %d. Padding: %.0f%% of the work.",
        *(turns, recipe.UNIT, len(plan), len(plan.groups), 100 * padding),
    )
    starts = (zip(each.turns, each.targets[:, 0], strict=True) for each in examples)
    if lost := {turn.id for turn, start in chain.from_iterable(starts) if start == IGNORED}:
        log.warning("%d answers share no word with their passage and aren't trained on.", len(lost))

    def evaluate(step: int, weights: Weights) -> Metrics:
        on_dev[step] = model.evaluate(weights, splits["dev"], threshold=None)
        scores = on_dev[step].scores
        return {name: value for name, value in scores.items() if isinstance(value, float)}

    return loop.Task(
        shapes=model.blueprint.shapes,
        init=partial(model.blueprint.init, config.train.seed, pretrained),
        loss=model.loss,
        steps_per_epoch=len(plan),
        epoch=partial(plan.epoch, config.train.seed),
        largest=largest,
        make_batch=partial(collate, examples),
        evaluate=evaluate if "dev" in splits else None,
        rate_factor=recipe.rate_factor,
        unit=recipe.UNIT,
        padding=padding,
    )


def _report(
    folder: RunFolder, model: Model, splits: dict[str, Split], on_dev: dict[int, Evaluation]
) -> dict[str, Any]:
    trained, scores = load_best(folder, model), {}
    for name, split in splits.items():
        known = on_dev.get(trained.step) if name == "dev" else None
        dataset, predictions, scores[name] = known or model.evaluate(
            trained.weights, split, trained.unknown_threshold
        )
        file = prediction_file(folder.path, name, dataset.layout)
        hosts.on_first(partial(write_predictions, file, dataset, predictions))
    return {"step": trained.step, "scores": scores}
