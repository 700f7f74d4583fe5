"""A trained model, from a run's folder or from a bundle."""

import hashlib
import logging
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from grmr_jax.errors import UserError
from grmr_jax.layers.blueprint import Weights
from grmr_jax.locations import Name, locate
from grmr_jax.memory.rules import rule_fingerprint
from grmr_jax.modes import usual_modes
from grmr_jax.runs import bundle
from grmr_jax.runs.bundle import Bundle
from grmr_jax.runs.config import Config
from grmr_jax.runs.folder import RunFolder
from grmr_jax.runs.model import Model
from grmr_jax.runs.recipes import recipe_of_run
from grmr_jax.runs.trust import require_named, require_outside_pipeline
from grmr_jax.settings import Settings

log = logging.getLogger(__name__)

_ADJUSTABLE = (
    *("answers.", "features.", "model.precision", "model.selection", "model.unroll"),
    *("train.batch_size", "train.accumulate"),
)


def find_model(location: Name) -> RunFolder | Bundle:
    path = locate(location)
    return Bundle(path) if (path / bundle.HEADER).is_file() else RunFolder(location)


class Trained:
    @usual_modes()
    def __init__(self, location: Name, changes: Mapping[str, Any] | None = None) -> None:
        self.store, self.changes = find_model(location), dict(changes or {})
        stored, self.manifest = self.store.read()
        self.config = _adjusted(stored, self.changes)
        if "features.spacy" not in self.changes:
            require_outside_pipeline(stored, self.store)
        if "model.memory" not in self.changes:
            require_named(stored.rule, self.store)
        if self.manifest.rule and self.manifest.rule != rule_fingerprint(stored.rule):
            log.warning("The code of %s has changed since this model was trained.", stored.rule)
        recipe = recipe_of_run(self.config, self.manifest, self.store.path)
        self.model = Model(self.config, self.manifest, recipe)
        self.step, weights, tuned, self.scores = self.store.snapshot(self.model.blueprint.shapes)
        self.weights = self.model.devices.place(weights)
        self.unknown_threshold = self.model.threshold(tuned)

    def __str__(self) -> str:
        model = self.model
        return f"Step {self.step} of {self.store.path}, on {model.devices} in {model.dtype}"

    @cached_property
    def rounded(self) -> Weights:
        """For answering. The large layers would round their kernels anew at every call."""
        rounded: dict[str, Any] = {
            name: np.asarray(weight).astype(self.model.dtype)
            for name, weight in self.weights.items()
            if weight.dtype != self.model.dtype and self.model.recipe.is_large_kernel(name)
        }
        return self.weights | self.model.devices.place(rounded)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(weight) for name, weight in sorted(self.weights.items())}

    @cached_property
    def fingerprint(self) -> str:
        """That of the weights, so a run and its bundle have the same."""
        digest = hashlib.sha256()
        for name, array in self.arrays().items():
            digest.update(f"{name}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array, "<f4").data)
        return digest.hexdigest()

    def check_features(self, found: Settings) -> None:
        differing = {
            name for name, value in found if value != getattr(self.manifest.features, name)
        }
        chosen = any(key.startswith("features.") for key in self.changes)
        if chosen and differing and differing <= {"pipeline", "vectors"}:
            log.warning("These features are not those that the model was trained with.")
        elif differing:
            pipeline = isinstance(self.store, Bundle) and self.store.header.pipeline
            raise UserError(
                f"The features differ from those of training in: {', '.join(sorted(differing))}. "
                + (f"The model needs the spaCy pipeline {pipeline}. " if pipeline else "")
                + "Name the original ones with --set features.spacy=... and "
                "--set features.vectors=..."
            )


def _adjusted(stored: Config, changes: Mapping[str, Any]) -> Config:
    config = stored.updated(changes)
    before = stored.flat()
    for key, value in config.flat().items():
        if not key.startswith(_ADJUSTABLE) and value != before.get(key):
            raise UserError(
                f"--set {key}: that was fixed in training. A trained model can change answers.*, "
                f"features.*, {', '.join(_ADJUSTABLE[2:])}."
            )
    return config
