"""Deciding when to answer "unknown"."""

from collections.abc import Mapping

import numpy as np

from grmr_jax.data.conversations import Dataset, Predictions
from grmr_jax.inference.decoding import Choice
from grmr_jax.metrics.scoring import SCORERS


def decide(choices: Mapping[str, Choice], unknown_threshold: float) -> Predictions:
    return {turn_id: choice.answer(unknown_threshold) for turn_id, choice in choices.items()}


def tune_threshold(dataset: Dataset, choices: Mapping[str, Choice]) -> float:
    """The threshold with the best F1 on `dataset`, and of several such the one nearest to 0."""
    f1, is_counted = SCORERS[dataset.layout].turn_f1, SCORERS[dataset.layout].is_counted
    turns = sorted(dataset.turns(), key=lambda turn: choices[turn.id].unknown_margin)
    ordered = [choices[turn.id] for turn in turns]
    margins = np.array([choice.unknown_margin for choice in ordered])
    gains = [
        f1(turn, choice.text(choice.known[0])) - f1(turn, choice.text(choice.unknown))
        if is_counted(turn)
        else 0.0
        for turn, choice in zip(turns, ordered, strict=True)
    ]
    between = (margins[:-1] + margins[1:]) / 2
    candidates = np.array([0.0, margins[0] - 1, *between, margins[-1] + 1])
    totals = np.cumsum([0.0, *gains])[np.searchsorted(margins, candidates, side="right")]
    best = candidates[totals >= totals.max() - 1e-9]
    return float(best[np.abs(best).argmin()])
