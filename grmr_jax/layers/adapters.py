"""Telling low-rank adapters from an encoder's own weights, and folding them into those."""

from collections.abc import Iterable, Mapping

import numpy as np


def is_adapter(weight: str) -> bool:
    return weight.startswith("encoder.") and weight.endswith((".down", ".up"))


def beside_encoder(weights: Iterable[str]) -> list[str]:
    """All but the pretrained encoder's own."""
    return [name for name in weights if is_adapter(name) or not name.startswith("encoder.")]


def merged(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The weights of a model without adapters that computes the same, but for rounding."""
    plain = {name: weight for name, weight in weights.items() if not is_adapter(name)}
    for layer in {name.rpartition(".")[0] for name in weights.keys() - plain.keys()}:
        change = weights[f"{layer}.down"] @ weights[f"{layer}.up"]
        plain[f"{layer}.kernel"] = plain[f"{layer}.kernel"] + change
    return plain
