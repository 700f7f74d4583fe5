"""Orbax checkpoints of a run: the latest two, and the best on dev."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from etils import epath
from orbax.checkpoint import v1 as ocp
from orbax.checkpoint.path import step as orbax_step

from grmr_jax.errors import UserError
from grmr_jax.files import read_json, write_json
from grmr_jax.layers.model_def import Weights
from grmr_jax.locations import AnyPath
from grmr_jax.training import hosts
from grmr_jax.training.orbax_paths import for_orbax
from grmr_jax.training.step import State

log = logging.getLogger(__name__)

Metrics = Mapping[str, float]
RANKED_BY = "f1"
_SCORES, _TRIAL = "scores.json", "trial"


class Saved(NamedTuple):
    step: int
    metrics: Metrics  # Empty if it was not evaluated.


class Checkpoints:
    """Each holds the served `weights`, and apart from them all else that `training` needs.

    They load as NumPy arrays, so that it doesn't matter which devices wrote them.
    """

    def __init__(self, folder: AnyPath) -> None:
        self._folder = for_orbax(folder)
        self._saving: tuple[int, ocp.AsyncResponse] | None = None

    def load_best(self, shapes: Weights) -> tuple[Saved, Weights] | None:
        """The best on dev that is whole, or the latest if none was evaluated."""
        found = self._first_whole(_best_first(self._saved()), {"weights": shapes})
        return found and (found[0], found[1]["weights"])

    def resume(self, shapes: State) -> tuple[Saved, State] | None:
        """The latest that is whole. Later ones are moved aside, and unfinished ones removed."""
        found = self._first_whole(self._saved(), _parts(shapes))
        hosts.on_first(lambda: self._clear_after(found[0].step if found else 0))
        return found and (found[0], _state(found[1]))

    def try_out(self, part: Weights) -> None:
        """Write a small checkpoint and read it back, so that no training is done in vain."""
        path, parts, fault = self._folder / _TRIAL, {"weights": part}, ""
        hosts.on_first(self._remove_trial)
        try:
            _save(path, parts).result()
            _load(path, parts)
        except Exception as error:
            fault = _first_line(error)
        if hosts.highest(bool(fault)) != [0]:
            raise UserError(
                f"A checkpoint can't be written to {self._folder} and read back: "
                f"{fault or 'another host has failed'}\nNo step was taken. Choose a --workdir that "
                "has room, and that all hosts can write to."
            )
        hosts.on_first(self._remove_trial)

    def save(self, step: int, state: State) -> None:
        """Returns once the state has left the devices, and writes it in the background."""
        self.wait()
        try:
            self._saving = step, _save(self._path(step), _parts(state))
        except Exception as error:  # TensorStore's failures reach here as bare Exceptions.
            raise self._unsaved(step, error) from error

    def rank(self, step: int, metrics: Metrics) -> None:
        """Scores follow their checkpoint, so that a kill during an evaluation loses no step."""
        self.wait()
        hosts.on_first(lambda: write_json(self._path(step) / _SCORES, metrics))

    def wait(self) -> None:
        """Finish the save that is under way. Only then are older checkpoints removed."""
        if self._saving:
            self.close()
            hosts.on_first(self._prune)

    def close(self) -> None:
        """Finish the save without meeting the other hosts, which one that has failed can't do."""
        if self._saving:
            (step, response), self._saving = self._saving, None
            try:
                response.result()
            except Exception as error:
                raise self._unsaved(step, error) from error

    def _path(self, step: int) -> epath.Path:
        return self._folder / str(step)

    def _entries(self) -> list[epath.Path]:
        return list(self._folder.iterdir()) if self._folder.exists() else []

    def _saved(self) -> list[Saved]:
        """The latest first."""
        paths = [each for each in self._entries() if each.name.isdecimal()]
        steps = sorted(
            (int(each.name) for each in paths if orbax_step.is_path_finalized(each)), reverse=True
        )
        return [Saved(step, self._scores(step)) for step in steps]

    def _scores(self, step: int) -> Metrics:
        path = self._path(step) / _SCORES
        try:
            return read_json(path) if path.exists() else {}
        except UserError:
            log.warning("%s is damaged, so that checkpoint counts as not evaluated.", path)
            return {}

    def _first_whole(
        self, candidates: Sequence[Saved], shapes: dict[str, Any]
    ) -> tuple[Saved, dict[str, Any]] | None:
        candidates = [Saved(*each) for each in hosts.as_on_first(candidates)]
        for saved in candidates:
            parts, fault = {}, ""
            try:
                parts = _load(self._path(saved.step), shapes)
            except (UserError, MemoryError, PermissionError):  # No fault of the checkpoint.
                raise
            except Exception as error:
                fault = _first_line(error)
            if hosts.highest(bool(fault)) == [0]:
                return saved, parts
            cause = fault or "another host could not read it"
            log.warning("The checkpoint %s is damaged: %s", self._path(saved.step), cause)
        if candidates:
            raise UserError(
                f"No checkpoint in {self._folder} is whole. Restore one from a copy, or move that "
                "folder away to train from the start."
            )
        return None

    def _clear_after(self, step: int) -> None:
        saved = self._saved()
        for each in saved:
            if each.step > step:  # Kept, since the fault may have been in the reading.
                self._path(each.step).rename(
                    self._folder / f"damaged-{each.step}-{time.time():.0f}"
                )
        finished = {str(each.step) for each in saved}
        for path in self._entries():
            number = path.name.partition(".orbax-checkpoint-tmp")[0]
            if number.isdecimal() and path.name not in finished:
                path.rmtree()

    def _remove_trial(self) -> None:
        for path in self._entries():
            if path.name.startswith(_TRIAL):
                path.rmtree()

    def _prune(self) -> None:
        saved = self._saved()
        best, *_ = _best_first(saved)
        for each in saved[2:]:
            if each != best:
                self._path(each.step).rmtree()

    def _unsaved(self, step: int, error: Exception) -> UserError:
        cause = _first_line(error)
        return UserError(
            f"Cannot save step {step} in {self._folder}: {cause}\nThe earlier checkpoints are "
            "whole. See that there is room on the disk, and repeat the command."
        )


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


def _best_first(saved: Sequence[Saved]) -> list[Saved]:
    return sorted(saved, key=lambda each: (each.metrics.get(RANKED_BY, -1), each.step))[::-1]


def _parts(state: State) -> dict[str, Any]:
    unaveraged = {} if state.average is None else {"unaveraged": state.weights}
    return {"weights": state.served, "training": {"optimizer": state.optimizer, **unaveraged}}


def _state(parts: dict[str, Any]) -> State:
    served, training = parts["weights"], parts["training"]
    if "unaveraged" in training:
        return State(training["unaveraged"], training["optimizer"], served)
    return State(served, training["optimizer"], None)


def _word_sums(parts: dict[str, Any]) -> dict[str, Any]:
    """Orbax would not notice a changed bit. A sum of words is the same on any devices."""
    return jax.tree.map(lambda leaf: leaf.ravel().view(np.uint32).sum(dtype=np.uint32), parts)


def _checksums(sums: dict[str, Any]) -> dict[str, int]:
    return {name: sum(map(int, jax.tree.leaves(part))) for name, part in sums.items()}


def _save(path: epath.Path, parts: dict[str, Any]) -> ocp.AsyncResponse:
    sums = _checksums(jax.device_get(jax.jit(_word_sums)(parts)))
    return ocp.save_checkpointables_async(path, parts, custom_metadata=sums)


def _load(path: epath.Path, shapes: dict[str, Any]) -> dict[str, Any]:
    stored = ocp.checkpointables_metadata(path)
    written = {name: stored.metadata[name] for name in shapes}
    held, wanted = ({n: w.shape for n, w in each["weights"].items()} for each in (written, shapes))
    if held and (misfits := dict(held.items() ^ wanted.items())):
        raise UserError(
            f"{path}: the weight {min(misfits)} doesn't fit the model. Undo any change to the "
            "run's config.yaml, or to the code of its memory rule."
        )
    parts = exact = _read(path, shapes)
    if any(leaf.dtype.itemsize == 8 for leaf in jax.tree.leaves(written)):
        exact = _read(path, written)  # Formats up to 3 kept the types of JAX's 64-bit mode.
    sums = _checksums(_word_sums(exact))
    if any(stored.custom_metadata[name] != sums.get(name) for name in shapes):
        raise ValueError("its checksum is wrong")
    return parts


def _read(path: epath.Path, shapes: dict[str, Any]) -> dict[str, Any]:
    empty = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), shapes)
    return ocp.load_checkpointables(path, empty)
