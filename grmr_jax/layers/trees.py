"""Pytrees of arrays: by name, and stacked."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jaxtyping import Array


def named_arrays(tree: Any, name: str = "memory") -> dict[str, Array]:
    """The leaves in their order, by their paths: `memory.passage`, `memory.history` and so on."""
    paths = jax.tree.leaves_with_path(tree)
    keys = (jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in paths)
    return {f"{name}.{key}".strip("."): leaf for key, (_, leaf) in zip(keys, paths, strict=True)}


def filled(tree: Any, name: str, given: Mapping[str, Any]) -> Any:
    """A tree like this one, of the given arrays that `named_arrays` would name for it."""
    leaves = [given[key] for key in named_arrays(tree, name)]
    return jax.tree.unflatten(jax.tree.structure(tree), leaves)


def forms(arrays: Mapping[str, Any]) -> dict[str, tuple[object, object]]:
    return {name: (array.shape, array.dtype) for name, array in arrays.items()}


def stacked(*trees: Any) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
