"""A trained model, from a run's folder or from a bundle."""

import hashlib
import logging
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from grmr_jax.errors import UserError
from grmr_jax.layers.model_def import Weights
from grmr_jax.locations import Name, locate
from grmr_jax.memory.rules import rule_fingerprint
from grmr_jax.modes import usual_modes
from grmr_jax.readers.config import Spec
from grmr_jax.runs import bundle, reader_types
from grmr_jax.runs.bundle import Bundle
from grmr_jax.runs.config import Config
from grmr_jax.runs.folder import RunFolder
from grmr_jax.runs.model import Model
from grmr_jax.runs.trust import require_trusted

log = logging.getLogger(__name__)

_ADJUSTABLE = "answers.", "features.", "model.precision", "train.batch_size", "train.accumulate"


def find_model(location: Name) -> RunFolder | Bundle:
    path = locate(location)
    return Bundle(path) if (path / bundle.HEADER).is_file() else RunFolder(location)


class Trained:
    @usual_modes()
    def __init__(self, location: Name, changes: Mapping[str, Any] | None = None) -> None:
        self.store, self.changes = find_model(location), dict(changes or {})
        stored, self.manifest = self.store.read()
        self.config = _adjusted(stored, self.changes)
        require_trusted(stored, self.store, named=self.changes)
        if self.manifest.rule and self.manifest.rule != rule_fingerprint(self.config.rule):
            log.warning("The code of %s has changed since this model was trained.", stored.rule)
        reader_type = reader_types.of_trained(self.config, self.manifest, self.store.path)
        self.model = Model(self.config, self.manifest, reader_type)
        self.step, weights, tuned, self.scores = self.store.snapshot(self.model.model_def.shapes)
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
            if weight.dtype != self.model.dtype and self.model.role(name).is_large_kernel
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

    def check_features(self, found: Spec) -> None:
        differing = found.differences(self.manifest.features)
        chosen = any(key.startswith("features.") for key in self.changes)
        if chosen and differing and differing <= found.SOURCES:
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
    config, before = stored.updated(changes), stored.flat()
    own = (f"model.{key}" for key in (*stored.model.ADJUSTABLE, *stored.model.INCIDENTAL))
    adjustable = *_ADJUSTABLE, *own
    # A user's rule may have moved to another module, as from a notebook to a file.
    if len({re.split("[:.]", each.rule or "")[-1] for each in (stored, config)}) == 1:
        before["model.memory"] = config.rule
    for key, value in config.flat().items():
        if not key.startswith(adjustable) and value != before.get(key):
            listed = ", ".join(each + "*" * each.endswith(".") for each in adjustable)
            raise UserError(f"{key} was fixed in training. This model can change {listed}.")
    return config
