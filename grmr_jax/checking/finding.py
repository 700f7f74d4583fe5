"""The result of one check."""

from typing import Any, NamedTuple

import jax
import numpy as np


class Finding(NamedTuple):
    name: str
    passed: bool
    detail: str

    @staticmethod
    def comparing(name: str, found: Any, expected: Any, tolerance: float) -> "Finding":
        """Two pytrees of arrays, by the norm of their difference as a share of the second's."""
        pairs = list(zip(*map(jax.tree.leaves, jax.device_get((found, expected))), strict=True))
        error = sum(np.square(np.subtract(a, b, dtype=np.float64)).sum() for a, b in pairs)
        size = sum(np.square(b, dtype=np.float64).sum() for _, b in pairs)
        share = float(np.sqrt(error / size))
        return Finding(name, share <= tolerance, f"off by {share:.1e}, where {tolerance:g} may be")
