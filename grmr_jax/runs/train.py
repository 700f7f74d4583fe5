"""Building a run from its config, and taking it to its final scores."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import PurePath
from typing import Any

from grmr_jax.data.plan import largest
from grmr_jax.data.sources import write_predictions
from grmr_jax.errors import UserError
from grmr_jax.layers.model_def import Weights
from grmr_jax.layers.weight_names import load_pretrained
from grmr_jax.locations import Name
from grmr_jax.memory.rules import rule_fingerprint
from grmr_jax.metrics.scoring import plain_scores
from grmr_jax.modes import usual_modes
from grmr_jax.readers.contract import ReaderType
from grmr_jax.readers.examples import IGNORED, collate, plan_batches
from grmr_jax.runs import reader_types
from grmr_jax.runs.base import with_base
from grmr_jax.runs.config import Config
from grmr_jax.runs.finetune import Parent
from grmr_jax.runs.folder import RunFolder
from grmr_jax.runs.manifest import Manifest, Source
from grmr_jax.runs.model import Evaluation, Model
from grmr_jax.runs.read_ahead import read_ahead
from grmr_jax.runs.splits import Split, open_run_splits
from grmr_jax.runs.trust import remember_named
from grmr_jax.training import hosts, loop
from grmr_jax.training.checkpoints import Metrics

log = logging.getLogger(__name__)


@usual_modes()
def train(config: Config, workdir: Name) -> dict[str, Any]:
    """Start or resume the run in `workdir`. Gives the best checkpoint's step and its scores."""
    folder = RunFolder(workdir)
    config = with_base(config, folder, train)
    parent = Parent.of(config, folder)
    reader_type = _reader_type(config, parent, folder)
    if reader_type.reads_ahead and not config.train.init_from:
        raise UserError(
            "Most of this model is frozen, so it must start from a trained one. Set train.base, "
            "as the tracks do, or train.init_from."
        )
    folder.check(config)
    stored = folder.read()[1] if folder.holds_run() else None
    recorded = [*chain.from_iterable(stored.data.values())] if stored else []
    splits = open_run_splits(config, reader_type, recorded)
    for split in _held_out(splits).values():
        _ = split.scored  # Data that can't be scored should fail now, not after an epoch.
    manifest = _manifest(config, splits, parent)
    folder.check(config, manifest)
    remember_named(config, folder)
    if result := folder.result():
        log.info("%s is finished. Nothing was changed.", workdir)
        return result

    manifest = stored or manifest  # Its parent may be gone.
    model, on_dev = Model(config, manifest, reader_type), dict[int, Evaluation]()
    init = _first_weights(config, model, manifest, parent)
    del parent  # It holds its weights too.
    if reader_type.reads_ahead:
        shapes = model.model_def.shapes
        weights = folder.snapshot(shapes).weights if folder.has_checkpoint() else init()
        splits, init = read_ahead(model, weights, splits), weights.copy
    task = _task(config, model, splits, on_dev, init)
    with folder.claim(config, manifest, reader_types.encoder_files(reader_type)):
        loop.train(task, config.train, model.devices, folder.path)
        result = _report(folder, model, _held_out(splits), on_dev)
        if (before := hosts.as_on_first(folder.first_f1())) is not None:
            result["dev_f1_before"] = before
        folder.finish(result)
    return result


def _held_out(splits: dict[str, Split]) -> dict[str, Split]:
    return {name: split for name, split in splits.items() if name != "train"}


def _reader_type(config: Config, parent: Parent | None, folder: RunFolder) -> ReaderType:
    if parent:
        return parent.reader_type_for(config)
    if config.train.init_from:  # This run goes on from a checkpoint.
        return reader_types.of_trained(config, folder.read()[1], folder.path)
    return reader_types.to_train(config)


def _manifest(config: Config, splits: dict[str, Split], parent: Parent | None) -> Manifest:
    sources = {
        name: [
            Source(
                name=PurePath(file).name, layout=each.layout, conversations=len(each.conversations)
            )
            for file, each in zip(getattr(config.data, name), split.datasets, strict=True)
        ]
        for name, split in splits.items()
    }
    if parent:
        seen = parent.manifest.sources
        sources["earlier"] = [*seen.get("earlier", ()), *seen.get("train", ())]
    datasets = splits["train"].datasets
    answers = (turn.answer for dataset in datasets for turn in dataset.turns())
    has_acts = any(answer and (answer.yesno or answer.followup) for answer in answers)
    lengths = (part.max_answer_tokens for part in splits["train"].parts)
    signatures = {each.signature() for dataset in datasets for each in dataset.with_turns()}
    return Manifest(
        reader=config.model.reader,
        data={name: [each.fingerprint() for each in s.datasets] for name, s in splits.items()},
        features=splits["train"].parts[0].spec,
        max_answer_tokens=max(*lengths, parent.max_answer_tokens if parent else 0),
        dialog_acts=has_acts and config.train.dialog_act_weight > 0,
        sources=sources,
        rule=rule_fingerprint(config.rule),
        parent=parent.fingerprint if parent else None,
        untuned_threshold=parent.unknown_threshold if parent else 0.0,
        unknown_word=parent.manifest.hears_unknown_as if parent else None,
        signatures=sorted(signatures.union(parent.manifest.seen if parent else ())),
    )


def _first_weights(
    config: Config, model: Model, manifest: Manifest, parent: Parent | None
) -> Callable[[], Weights]:
    """Files are read now, before the run's folder is touched, in case one is faulty."""
    encoder, draw = model.reader_type.encoder, partial(model.model_def.init, config.train.seed)
    if config.train.init_from and not parent:
        return partial(_refuse_to_start, config.train.init_from)
    transfer = parent.plan(config, model, manifest.features) if parent else None
    pretrained = {}
    if encoder and not (parent and parent.manifest.encoder == manifest.encoder):
        sizes = encoder.spec.architecture
        pretrained = load_pretrained(encoder.weights, sizes, model.model_def.shapes)
    # It can be called once, and then lets go of weights that would else stay for the whole run.
    once = [lambda: transfer.onto(draw(pretrained)) if transfer else draw(pretrained)]
    return lambda: once.pop()()


def _refuse_to_start(parent: str) -> Weights:
    raise UserError(
        f"This run has no whole checkpoint. Start again from {parent}, in a new folder."
    )


def _task(
    config: Config,
    model: Model,
    splits: dict[str, Split],
    on_dev: dict[int, Evaluation],
    init: Callable[[], Weights],
) -> loop.Task:
    """Its evaluations go into `on_dev` by their step, so that the best needn't be made again."""
    reader_type = model.reader_type
    examples = reader_type.training_examples(splits["train"].parts, config.train.seed)
    plan = plan_batches(examples, config.train.batch_size, config.train.shapes)
    padding = plan.padding(model.devices.rows * config.train.accumulate)
    turns = sum(len(example.turns) for example in examples)
    weights = sum(shape.size for shape in model.model_def.shapes.values())
    log.info("Training %s weights on %s in %s.", f"{weights:,}", model.devices, model.dtype)
    log.info(
        "%d %s in %d batches. Shapes to compile: %d. Padding: %.0f%% of the work.",
        *(turns, reader_type.UNIT, len(plan), len(plan.groups), 100 * padding),
    )
    starts = (zip(each.turns, each.targets[:, 0], strict=True) for each in examples)
    if lost := {turn.id for turn, start in chain.from_iterable(starts) if start == IGNORED}:
        log.warning("%d answers share no word with their passage and aren't trained on.", len(lost))

    def evaluate(step: int, weights: Weights) -> Metrics:
        on_dev[step] = model.evaluate(weights, splits["dev"], threshold=None)
        return plain_scores(on_dev[step].scores)

    return loop.Task(
        shapes=model.model_def.shapes,
        init=init,
        loss=model.loss,
        steps_per_epoch=len(plan),
        epoch=partial(plan.epoch, config.train.seed),
        largest=largest,
        make_batch=partial(collate, examples),
        evaluate=evaluate if "dev" in splits else None,
        rate_factor=lambda weight: model.role(weight).rate,
        unit=reader_type.UNIT,
        padding=padding,
        is_pretrained=bool(config.train.init_from and not config.train.base),
    )


def _report(
    folder: RunFolder, model: Model, splits: dict[str, Split], on_dev: dict[int, Evaluation]
) -> dict[str, Any]:
    trained, scores = folder.snapshot(model.model_def.shapes), {}
    weights = model.devices.place(trained.weights)
    for name, split in splits.items():
        known = on_dev.get(trained.step) if name == "dev" else None
        dataset, predictions, scores[name] = known or model.evaluate(
            weights, split, trained.unknown_threshold
        )
        file = folder.predictions(name, dataset.layout)
        hosts.on_first(partial(write_predictions, file, dataset, predictions))
    return {"step": trained.step, "scores": scores}
