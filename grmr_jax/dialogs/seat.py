"""Where a dialog computes. It is a single row, so it has no use for most devices."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import jax
from jax.sharding import NamedSharding

from grmr_jax.layers.lone_lstm import DIRECTIONS
from grmr_jax.runs.trained import Trained
from grmr_jax.training.devices import SHARED, launching, mesh_of

T = TypeVar("T")


class Seat:
    """The first device, or the first two if some weights are `split` between them."""

    def __init__(self, trained: Trained, split: Mapping[str, jax.P] | None = None) -> None:
        self._model = trained.model
        self._mesh = mesh_of(jax.local_devices()[: 2 if split else 1], DIRECTIONS)
        self._specs = dict.fromkeys(trained.rounded, SHARED) | dict(split or {})
        self._weights = {
            name: self.placed(weight.addressable_data(0), self._specs[name])
            for name, weight in trained.rounded.items()
        }

    def placed(self, tree: T, spec: jax.P = SHARED) -> T:
        return jax.device_put(tree, NamedSharding(self._mesh, spec))

    def compiled(self, function: Callable[..., T]) -> Callable[..., T]:
        """`function(model, *arguments)`, without its first argument."""
        specs: dict[str, Any] = {"in_specs": (self._specs, SHARED), "out_specs": SHARED}

        @partial(jax.shard_map, mesh=self._mesh, check_vma=False, **specs)
        def bound(weights: Any, arguments: tuple[Any, ...]) -> T:
            return function(self._model.blueprint.bind(weights), *arguments)

        run = launching(self._model.devices.jit(bound, None))
        return lambda *arguments: run(self._weights, arguments)
