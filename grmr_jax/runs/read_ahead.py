"""Doing the work of a model's frozen weights once, before its run."""

from dataclasses import replace
from functools import partial

from grmr_jax.layers.model_def import Weights, fingerprint
from grmr_jax.runs.model import Model
from grmr_jax.runs.splits import Split


def read_ahead(model: Model, weights: Weights, splits: dict[str, Split]) -> dict[str, Split]:
    frozen = {name: weight for name, weight in weights.items() if not model.role(name).rate}
    identity = fingerprint(frozen), model.dtype.name
    read = partial(model.reader_type.read_ahead, model.model_def.bind(weights), identity=identity)
    return {
        name: replace(split, parts=[read(p, is_training=name == "train") for p in split.parts])
        for name, split in splits.items()
    }
