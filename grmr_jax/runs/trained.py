"""A trained model, from a run's folder or from a bundle."""

import logging
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from grmr_jax.errors import UserError
from grmr_jax.layers.adapters import beside_encoder
from grmr_jax.layers.model_def import Weights, fingerprint
from grmr_jax.layers.weight_names import load_pretrained
from grmr_jax.locations import Name
from grmr_jax.memory.rules import rule_fingerprint
from grmr_jax.modes import usual_modes
from grmr_jax.readers.config import Spec
from grmr_jax.readers.contract import ReaderType
from grmr_jax.runs import reader_types
from grmr_jax.runs.bundle import Bundle
from grmr_jax.runs.config import Config
from grmr_jax.runs.manifest import Snapshot
from grmr_jax.runs.model import Model
from grmr_jax.runs.squad_model import SquadModel
from grmr_jax.runs.stores import find_model
from grmr_jax.runs.trust import require_trusted
from grmr_jax.text import encoders

log = logging.getLogger(__name__)

_ADJUSTABLE = "answers.", "features.", "model.precision", "train.batch_size", "train.accumulate"


class Trained:
    @usual_modes()
    def __init__(self, location: Name, changes: Mapping[str, Any] | None = None) -> None:
        self.store, self.changes = find_model(location), dict(changes or {})
        stored, self.manifest = self.store.read()
        self.config = _adjusted(stored, self.changes)
        require_trusted(stored, self.store, named=self.changes)
        if self.manifest.rule and self.manifest.rule != rule_fingerprint(self.config.rule):
            log.warning("The code of %s has changed since this model was trained.", stored.rule)
        self.model = Model(self.config, self.manifest, self._reader_type())
        self.step, weights, tuned, self.scores = self._snapshot()
        self.weights = self.model.devices.place(weights)
        self.unknown_threshold = self.model.threshold(tuned)

    def _reader_type(self) -> ReaderType:
        config, manifest, store = self.config, self.manifest, self.store
        if isinstance(store, SquadModel):
            return reader_types.to_train(config, store.encoder)
        if isinstance(store, Bundle) and store.header.lacks_encoder and manifest.encoder:
            encoder = encoders.fetch_again(str(config.model.encoder), manifest.encoder)
            return reader_types.to_train(config, encoder, manifest.hears_unknown_as)
        return reader_types.of_trained(config, manifest, store.path)

    def _snapshot(self) -> Snapshot:
        """With its encoder's weights, if that was fetched."""
        shapes, encoder = self.model.model_def.shapes, self.model.reader_type.encoder
        if not (encoder and encoder.weights):
            return self.store.snapshot(shapes)
        fetched: Any = load_pretrained(encoder.weights, encoder.spec.architecture, shapes)
        own = self.store.snapshot({name: shapes[name] for name in beside_encoder(shapes)})
        if shapes.keys() - fetched.keys() - own.weights.keys():
            raise UserError(
                f"{self.config.model.encoder} is an encoder that can't answer questions yet. Name "
                "a model that was trained on SQuAD, or train this one with --set model.encoder=..."
            )
        return own._replace(weights=fetched | own.weights)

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
        return fingerprint(self.weights)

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
    # Adapters leave the encoder as it was, so it may be found elsewhere. Its checksum is compared.
    adjustable = *_ADJUSTABLE, *own, *["model.encoder"] * bool(stored.model.adapters)
    # A user's rule may have moved to another module, as from a notebook to a file.
    if len({re.split("[:.]", each.rule or "")[-1] for each in (stored, config)}) == 1:
        before["model.memory"] = config.rule
    for key, value in config.flat().items():
        if not key.startswith(adjustable) and value != before.get(key):
            listed = ", ".join(each + "*" * each.endswith(".") for each in adjustable)
            raise UserError(f"{key} was fixed in training. This model can change {listed}.")
    return config
