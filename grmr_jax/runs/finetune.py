"""Starting a run from a trained model, which `train.init_from` names."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from grmr_jax.errors import UserError
from grmr_jax.layers.adapters import merged
from grmr_jax.layers.model_def import Weights
from grmr_jax.locations import Name, local_folder, locate
from grmr_jax.readers.config import Spec
from grmr_jax.readers.contract import ReaderType
from grmr_jax.runs import reader_types
from grmr_jax.runs.config import Config, anchored_model, earlier_defaults, load_config
from grmr_jax.runs.folder import RunFolder
from grmr_jax.runs.model import Model
from grmr_jax.runs.stores import find_model
from grmr_jax.runs.trained import Trained
from grmr_jax.runs.trust import require_trusted

log = logging.getLogger(__name__)

_INHERITED = "model.", "features."


def config_to_train(name: str, changes: Mapping[str, Any], workdir: Name | None = None) -> Config:
    """The model's settings and features that the config leaves out are those of its parent."""

    def defaults(written: Mapping[str, Any]) -> dict[str, Any]:
        parent = written.get("train.init_from")
        found = inherited(parent, written) if isinstance(parent, str) else {}
        reader = written.get("model.reader", found.get("model.reader"))
        is_earlier = workdir is not None and RunFolder(workdir).has_earlier_defaults()
        return (earlier_defaults(reader) if is_earlier else {}) | found

    def inherited(parent: str, written: Mapping[str, Any]) -> dict[str, Any]:
        resumes = workdir is not None and _has_outlived(RunFolder(workdir), parent)
        store = find_model(workdir if workdir and resumes else parent)
        known = (stored := store.read()[0]).flat()
        if written.get("model.reader") not in (None, known["model.reader"]):
            return {}
        require_trusted(stored, store, named=written)
        if written.get("model.memory", stored.rule) != stored.rule:
            known.pop("model.memory_settings", None)
        return {key: value for key, value in known.items() if key.startswith(_INHERITED)}

    config = load_config(name, changes, defaults)
    if name == "finetune" and not config.train.init_from:
        raise UserError("Name the model to start from: --set train.init_from=MODEL")
    return config


def _has_outlived(folder: RunFolder, parent: str) -> bool:
    """Whether this run goes on from its own checkpoint, whatever has become of its parent.

    A finished run is still held against a parent that is there, which may have new weights.
    """
    if not folder.has_checkpoint() or (folder.result() and locate(parent).exists()):
        return False
    return folder.read()[0].train.init_from == anchored_model(parent)


class Parent:
    """The weights that a run starts from. They stay on the host."""

    def __init__(self, location: str, child: Config) -> None:
        """The new run's rule and pipeline have been named by the user, or checked."""
        trusted = {"features.spacy": child.features.spacy}
        if child.rule and find_model(location).read()[0].rule == child.rule:
            trusted["model.memory"] = child.rule
        stored = find_model(location).read()[0].model
        if stored.adapters and child.model.encoder and local_folder(child.model.encoder):
            trusted["model.encoder"] = child.model.encoder  # Where the Hub can't be reached.
        trained = Trained(location, trusted)
        self.location, self.fingerprint = location, trained.fingerprint
        self.config, self.manifest = trained.config, trained.manifest
        self.unknown_threshold = trained.unknown_threshold
        self.max_answer_tokens = trained.model.max_tokens
        self._model, self._weights = trained.model, trained.arrays()
        if child.model.adapters != stored.adapters:  # What its adapters learned must not be lost.
            self._weights = merged(self._weights)

    @staticmethod
    def of(config: Config, folder: RunFolder | None = None) -> "Parent | None":
        location = config.train.init_from
        if location is None or (folder and _has_outlived(folder, location)):
            return None
        parent = Parent(location, config)
        if parent.config.model.reader != config.model.reader:
            raise UserError(
                f"train.init_from: {location} has model.reader={parent.config.model.reader}, "
                f"and this config {config.model.reader}. Start from the preset finetune, which "
                "takes the model's settings from train.init_from."
            )
        return parent

    def reader_type_for(self, config: Config) -> ReaderType:
        """With the parent's own encoder, nothing is downloaded."""
        if config.model.encoder != self.config.model.encoder:
            return reader_types.to_train(config)
        encoder = self._model.reader_type.encoder
        return reader_types.to_train(config, encoder, self.manifest.hears_unknown_as)

    def plan(self, config: Config, model: Model, spec: Spec) -> "Transfer":
        offered = {_without_feedback(name): weight for name, weight in self._weights.items()}
        whole, rows, shapes = {}, {}, dict(model.model_def.shapes)
        for name, wanted in model.model_def.shapes.items():
            ours, theirs = model.role(name), self._model.role(name)
            if ours.origin != theirs.origin:
                del shapes[name]
                continue
            found = offered.pop(_without_feedback(name), None)
            if found is None or found.shape[1:] != wanted.shape[1:]:
                continue
            if ours.rows and theirs.rows and ours.rows != theirs.rows:
                shared = sorted(ours.rows.keys() & theirs.rows.keys())
                taken = found[np.array([theirs.rows[each] for each in shared], int)]
                rows[name] = np.array([ours.rows[each] for each in shared], int), taken
            elif found.shape == wanted.shape:
                whole[name] = found
        if 2 * (len(whole) + len(rows)) < len(shapes):
            before, now = self.config.flat(), config.flat()
            keys = (key for key in now if key.startswith("model.") and before[key] != now[key])
            raise UserError(
                f"train.init_from: only {len(whole)} of {len(shapes)} weights of {self.location} "
                f"fit this model. It has {', '.join(f'{key}={before[key]}' for key in keys)}. "
                "Start from the preset finetune, which takes the model's settings from it."
            )
        if other := sorted(spec.differences(self.manifest.features) & spec.SOURCES):
            log.warning(
                "%s had other features (%s), so it has much to relearn.",
                self.location,
                ", ".join(other),
            )
        return Transfer(self.location, whole, rows, sorted(offered))


class Transfer:
    """What a model takes from its parent: whole weights, and the rows of words that both know."""

    def __init__(
        self,
        origin: str,
        whole: Mapping[str, np.ndarray],
        rows: Mapping[str, tuple[np.ndarray, np.ndarray]],
        unused: list[str],
    ) -> None:
        self._origin, self._whole, self._rows, self._unused = origin, whole, rows, unused

    def onto(self, fresh: Weights) -> Weights:
        weights: dict[str, Any] = {**fresh, **self._whole}
        for name, (places, taken) in self._rows.items():
            weights[name] = np.array(fresh[name])
            weights[name][places] = taken
        new = sorted(fresh.keys() - self._whole.keys() - self._rows.keys())
        log.info("Taken from %s: %s.", self._origin, _grouped(self._whole, fresh))
        for name, (places, _) in self._rows.items():
            log.info("Taken in part: %d of %d rows of %s.", len(places), len(fresh[name]), name)
        log.info("New: %s.", ", ".join(new) or "none")
        if self._unused:
            log.info("Not used: %s.", ", ".join(self._unused))
        return weights


def _without_feedback(name: str) -> str:
    """A rule's weights lie one level down when `model.feedback` is set."""
    return name.replace("rule.inner.", "rule.", 1)


def _grouped(names: Iterable[str], among: Iterable[str]) -> str:
    """The layers that `names` are in, with a count where they are only a part of one."""
    taken, total = (Counter(name.partition(".")[0] for name in each) for each in (names, among))
    return ", ".join(
        layer if count == total[layer] else f"{layer} ({count} of its {total[layer]} weights)"
        for layer, count in sorted(taken.items())
    )
