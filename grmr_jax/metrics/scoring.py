"""The official scores that go with a data set's layout."""

from typing import Any, Protocol

from grmr_jax.data.conversations import Dataset, Layout, Predictions, Turn
from grmr_jax.metrics import coqa, quac, squad

Scores = dict[str, Any]


class Rules(Protocol):
    def score(self, dataset: Dataset, predictions: Predictions | None) -> Scores: ...
    def turn_f1(self, turn: Turn, answer: str) -> float: ...
    def is_counted(self, turn: Turn) -> bool: ...


SCORERS: dict[Layout, Rules] = {
    "coqa": coqa.Coqa(),
    "quac": quac,
    "squad1": squad.Squad1(),
    "squad2": squad.Squad2(),
    "jsonl": coqa.Own(),
}


def score(dataset: Dataset, predictions: Predictions) -> Scores:
    """Unrounded scores from 0 to 100. A turn without a prediction scores 0 and is `missing`."""
    missing = sum(turn.id not in predictions for turn in dataset.turns())
    extra = len(predictions.keys() - {turn.id for turn in dataset.turns()})
    counts = {"missing": missing, "extra": extra}
    return SCORERS[dataset.layout].score(dataset, predictions) | counts


def score_humans(dataset: Dataset) -> Scores:
    """Each reference answer against the others."""
    return SCORERS[dataset.layout].score(dataset, None)


def plain_scores(scores: Scores) -> dict[str, float]:
    """Without domains, and without counts but for one that must stay beside the score."""
    plain = {name: value for name, value in scores.items() if isinstance(value, float)}
    return plain | ({"trained_on": float(seen)} if (seen := scores.get("trained_on")) else {})
