"""Orbax checkpoints of a run: the latest, and the best on dev."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.sharding import NamedSharding
from orbax.checkpoint import v1 as ocp

from grmr_jax.errors import UserError
from grmr_jax.layers.blueprint import Weights
from grmr_jax.training.devices import SHARED, Devices
from grmr_jax.training.step import State

Metrics = Mapping[str, float]
RANKED_BY = "f1"


class Saved(NamedTuple):
    step: int
    metrics: Metrics  # Empty if it was not evaluated.


class Checkpoints:
    """Each holds the served `weights`, and apart from them all else that `training` needs."""

    def __init__(self, folder: Path, devices: Devices, *, writer: bool = False) -> None:
        self._folder, self._devices = folder, devices
        policies = ocp.training.preservation_policies
        best = policies.BestN(
            get_metric_fn=lambda metrics: metrics[RANKED_BY],
            n=1,
            keep_checkpoints_without_metrics=False,
        )
        self._orbax = ocp.training.Checkpointer(
            folder.absolute(),
            preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(1), best]),
            cleanup_tmp_directories=writer,
        )

    def close(self) -> None:
        """Waits for a save that is under way."""
        self._orbax.close()

    def latest(self) -> Saved | None:
        return max(self._saved(), key=lambda saved: saved.step, default=None)

    def best(self) -> Saved | None:
        """The best on dev, or the latest if none was evaluated."""
        evaluated = [saved for saved in self._saved() if saved.metrics]
        return max(
            evaluated, key=lambda each: (each.metrics[RANKED_BY], each.step), default=self.latest()
        )

    def save(self, step: int, state: State, metrics: Metrics | None) -> None:
        self._orbax.save_checkpointables_async(step, _parts(state), force=True, metrics=metrics)

    def load_weights(self, step: int, shapes: Weights) -> Weights:
        return self._load(step, {"weights": shapes})["weights"]

    def load_state(self, step: int, shapes: State) -> State:
        parts = self._load(step, _parts(shapes))
        served, training = parts["weights"], parts["training"]
        if shapes.average is None:
            return State(served, training["optimizer"], None)
        return State(training["unaveraged"], training["optimizer"], served)

    def _saved(self) -> list[Saved]:
        return [Saved(each.step, each.metrics or {}) for each in self._orbax.checkpoints]

    def _load(self, step: int, shapes: dict[str, Any]) -> dict[str, Any]:
        # Giving the sharding lets a checkpoint open on other devices than those that wrote it.
        shared = NamedSharding(self._devices.mesh, SHARED)
        wanted = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=shared), shapes
        )
        try:
            return self._orbax.load_checkpointables(step, wanted)
        except Exception as error:  # TensorStore's failures reach here as bare Exceptions.
            raise UserError(
                f"Cannot load the checkpoint {self._folder / str(step)}: {error}\n"
                "Restore it from a copy, or move it away to use another."
            ) from error


def _parts(state: State) -> dict[str, Any]:
    unaveraged = {} if state.average is None else {"unaveraged": state.weights}
    return {"weights": state.served, "training": {"optimizer": state.optimizer, **unaveraged}}
