"""How sure a difference in F1 is, since other conversations and seeds could have been drawn."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

RESAMPLES, CONFIDENCE = 4000, 95

Totals = Float[np.ndarray, "seeds conversations"]  # F1, summed over a conversation's turns.


class Gain(NamedTuple):
    difference: float | None = None
    low: float | None = None
    high: float | None = None


def gain(own: Totals, baseline: Totals, turns: Int[np.ndarray, " conversations"]) -> Gain:
    """Turns lean on each other, so whole conversations are drawn, the same for both sides."""
    mean = float((own.mean(axis=0) - baseline.mean(axis=0)).sum() / turns.sum())
    if np.count_nonzero(turns) < 2:
        return Gain(mean)
    draws, rng = _draws(len(turns)), np.random.default_rng(1)
    ours, theirs = (
        (draws @ each.T * _seeds(len(each), rng)).sum(axis=1) for each in (own, baseline)
    )
    counts, tail = draws @ turns, (100 - CONFIDENCE) / 2
    means = (ours - theirs)[counts > 0] / counts[counts > 0]
    return Gain(mean, *np.percentile(means, [tail, 100 - tail]).tolist())


@lru_cache(1)
def _draws(conversations: int) -> Float[np.ndarray, "resamples conversations"]:
    shares = [1 / conversations] * conversations
    return np.random.default_rng(0).multinomial(conversations, shares, RESAMPLES).astype(float)


def _seeds(count: int, rng: np.random.Generator) -> Float[np.ndarray, "resamples seeds"]:
    """Weights that move the seeds' mean by its standard error, as redrawing so few would not."""
    noise = rng.normal(size=(RESAMPLES, count))
    return 1 / count + (noise - noise.mean(axis=1, keepdims=True)) / max(count**2 - count, 1) ** 0.5
