"""A trained model, from a run's folder or from a bundle."""

import hashlib
import logging
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath

from grmr_jax.errors import UserError
from grmr_jax.files import cache_root, write_text
from grmr_jax.memory.rules import RULES
from grmr_jax.runs import bundle
from grmr_jax.runs.bundle import Bundle
from grmr_jax.runs.config import Config
from grmr_jax.runs.folder import RunFolder
from grmr_jax.runs.model import Model
from grmr_jax.runs.recipes import recipe_of_run
from grmr_jax.settings import Settings
from grmr_jax.text import cache

log = logging.getLogger(__name__)

_ADJUSTABLE = (
    *("answers.", "features.", "model.precision", "model.selection", "model.unroll"),
    *("train.batch_size", "train.accumulate"),
)


def find_model(location: epath.PathLike) -> RunFolder | Bundle:
    folder = RunFolder(location)
    local = Path(folder.path)
    return Bundle(local) if (local / bundle.HEADER).is_file() else folder


def remember_rule(config: Config) -> None:
    """Note that the user has trained with this rule here, so that its runs open without a word."""
    if config.model.reader == "grmr" and config.model.memory not in RULES:
        write_text(_note_of(config.model.memory), config.model.memory)


def require_named(rule: str | None, store: RunFolder | Bundle) -> None:
    """Importing a rule runs its code, so a folder alone can't cause that."""
    if rule is None or rule in RULES or (isinstance(store, RunFolder) and _note_of(rule).exists()):
        return
    raise UserError(
        f"{store.path} needs the memory rule {rule!r}, which is Python code from outside grmr-jax. "
        "If you trust it, name it: with --set model.memory=RULE, or in Python with "
        "grmr_jax.load(path, {'model.memory': RULE})."
    )


def _note_of(rule: str) -> Path:
    return cache_root() / "rules" / cache.digest(rule)


class Trained:
    def __init__(self, location: epath.PathLike, changes: Mapping[str, Any] | None = None) -> None:
        self.store, self.changes = find_model(location), dict(changes or {})
        stored, self.manifest = self.store.read()
        self.config = _adjusted(stored, self.changes)
        if "model.memory" not in self.changes:
            require_named(stored.flat().get("model.memory"), self.store)
        recipe = recipe_of_run(self.config, self.manifest, self.store.path)
        self.model = Model(self.config, self.manifest, recipe)
        self.step, weights, tuned, self.scores = self.store.snapshot(self.model.blueprint.shapes)
        self.weights = self.model.devices.place(weights)
        chosen = self.config.answers.unknown_threshold
        self.unknown_threshold = tuned if chosen is None else chosen

    def __str__(self) -> str:
        model = self.model
        return f"Step {self.step} of {self.store.path}, on {model.devices} in {model.dtype}"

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
    for key in changes:
        if not key.startswith(_ADJUSTABLE) and config.flat()[key] != stored.flat()[key]:
            raise UserError(
                f"--set {key}: that was fixed in training. A trained model can change answers.*, "
                f"features.*, {', '.join(_ADJUSTABLE[2:])}."
            )
    return config
