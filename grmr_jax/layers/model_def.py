"""A model apart from its weights, so that plain `jax.jit` and Orbax see only named arrays."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array

Weights = dict[str, Array]


class ModelDef[Model: nnx.Module]:
    """A model's definition: the names and shapes of its weights, and how they fit together."""

    def __init__(self, build: Callable[[nnx.Rngs], Model]) -> None:
        self._build = build
        self._graph, state = nnx.split(nnx.eval_shape(lambda: build(nnx.Rngs(0))))
        self._structure = jax.tree.structure(state)
        self.shapes = _named(state)

    def init(self, seed: int, given: Mapping[str, Any]) -> Weights:
        """The `given` weights, and random ones for the rest."""

        @jax.jit
        def draw(key: Array) -> Weights:
            drawn = _named(nnx.state(self._build(nnx.Rngs(key))))
            return {name: weight for name, weight in drawn.items() if name not in given}

        return {**draw(jax.random.key(seed)), **given}

    def bind(self, weights: Weights) -> Model:
        leaves = [weights[name] for name in self.shapes]
        return nnx.merge(self._graph, jax.tree.unflatten(self._structure, leaves))


def fingerprint(weights: Mapping[str, Any]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(weights.items()):
        digest.update(f"{name}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array, "<f4").data)
    return digest.hexdigest()


def _named(state: nnx.State) -> Weights:
    paths = (".".join(map(str, path)) for path, _ in nnx.to_flat_state(state))
    return dict(zip(paths, jax.tree.leaves(state), strict=True))
