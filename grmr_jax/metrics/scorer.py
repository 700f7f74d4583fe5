"""F1 and exact match, and what the layouts' rules for them have in common."""

from typing import Any

import numpy as np
from jaxtyping import Float

from grmr_jax.data.conversations import Dataset, Predictions, Turn
from grmr_jax.errors import UserError
from grmr_jax.metrics.overlap import mean_best_of_others, percent, word_f1, words

Words = list[str]


class Scorer:
    def score(self, dataset: Dataset, predictions: Predictions | None) -> dict[str, Any]:
        """Without predictions, each reference is scored against the others."""
        return summary(self.all_scores(dataset, predictions))

    def turn_f1(self, turn: Turn, answer: str) -> float:
        return self.turn_scores(turn, answer)[0]

    def is_counted(self, turn: Turn) -> bool:
        """Whether a turn is part of the headline F1."""
        return bool(turn.references)

    def references(self, turn: Turn) -> list[Words]:
        return list(map(words, turn.references))

    def f1(self, answer: Words, reference: Words) -> float:
        return 1.0 if answer == reference else word_f1(answer, reference)

    def overall(self, matches: list[float]) -> float:
        """An answer's score, from its match with each reference."""
        return max(matches)

    def turn_scores(self, turn: Turn, answer: str) -> list[float]:
        """F1 and exact match, from 0 to 1."""
        said, references = words(answer), self.references(turn)
        return [self.overall([match(said, r) for r in references]) for match in (self.f1, _exact)]

    def all_scores(
        self, dataset: Dataset, predictions: Predictions | None
    ) -> Float[np.ndarray, "turns 2"]:
        def scores_of(turn: Turn) -> list[float]:
            if predictions is None:
                return self._human_scores(turn)
            answer = predictions.get(turn.id)
            return self.turn_scores(turn, answer.text) if answer else [0, 0]

        counted = filter(self.is_counted, dataset.turns())
        return np.array(list(map(scores_of, counted))).reshape(-1, 2)

    def _human_scores(self, turn: Turn) -> list[float]:
        if len(references := self.references(turn)) < 2:
            raise UserError(
                f"Question {turn.id!r} has a single answer. Human performance needs two or more: "
                "use a file that has them."
            )
        return [
            mean_best_of_others(np.array([[match(a, b) for b in references] for a in references]))
            for match in (self.f1, _exact)
        ]


def summary(scores: Float[np.ndarray, "turns 2"]) -> dict[str, Any]:
    return {"f1": percent(scores[:, 0]), "em": percent(scores[:, 1]), "turns": len(scores)}


def _exact(answer: Words, reference: Words) -> float:
    return float(answer == reference)
