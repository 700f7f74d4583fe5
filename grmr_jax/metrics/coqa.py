"""CoQA's F1 and exact match, overall and by domain."""

from typing import Any

import numpy as np
from jaxtyping import Float

from grmr_jax.data.conversations import Dataset, Predictions, Turn
from grmr_jax.errors import UserError
from grmr_jax.metrics.overlap import (
    against_references,
    mean_best_of_others,
    percent,
    word_f1,
    words,
)

DOMAIN_GROUPS = {
    "in_domain": ["children_stories", "literature", "mid-high_school", "news", "wikipedia"],
    "out_domain": ["reddit", "science"],
}


def _f1(answer: list[str], reference: list[str]) -> float:
    return 1.0 if answer == reference else word_f1(answer, reference)


def _exact(answer: list[str], reference: list[str]) -> float:
    return float(answer == reference)


def turn_scores(turn: Turn, answer: str) -> list[float]:
    """F1 and exact match, from 0 to 1."""
    said, references = words(answer), list(map(words, turn.references))
    return [against_references([match(said, r) for r in references]) for match in (_f1, _exact)]


def turn_f1(turn: Turn, answer: str) -> float:
    return turn_scores(turn, answer)[0]


def is_counted(turn: Turn) -> bool:
    """Whether a turn is part of the headline F1."""
    return True


def _human_scores(turn: Turn) -> list[float]:
    if len(turn.references) < 2:
        raise UserError(
            f"Question {turn.id!r} has a single answer. Human performance needs two or more: "
            "use a file that has them."
        )
    references = list(map(words, turn.references))
    return [
        mean_best_of_others(np.array([[match(a, b) for b in references] for a in references]))
        for match in (_f1, _exact)
    ]


def score(dataset: Dataset, predictions: Predictions | None) -> dict[str, Any]:
    def scores_of(turn: Turn) -> list[float]:
        if predictions is None:
            return _human_scores(turn)
        return turn_scores(turn, predictions[turn.id].text) if turn.id in predictions else [0, 0]

    scores = np.array([scores_of(turn) for turn in dataset.turns()])
    domains = np.array([each.domain for each in dataset.conversations for _ in each.turns])
    groups = {name: np.isin(domains, members) for name, members in DOMAIN_GROUPS.items()}
    return {
        **_summary(scores),
        "domains": {str(name): _summary(scores[domains == name]) for name in np.unique(domains)},
        **{name: _summary(scores[chosen]) for name, chosen in groups.items() if chosen.any()},
    }


def _summary(scores: Float[np.ndarray, "turns 2"]) -> dict[str, Any]:
    return {"f1": percent(scores[:, 0]), "em": percent(scores[:, 1]), "turns": len(scores)}
