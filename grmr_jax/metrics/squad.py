"""SQuAD's F1 and exact match. Its two versions differ over answers that have no words."""

from typing import Any

import numpy as np

from grmr_jax.data.conversations import Dataset, Predictions, Turn
from grmr_jax.data.squad import NO_ANSWER
from grmr_jax.metrics.overlap import word_f1
from grmr_jax.metrics.scorer import Scorer, Words, summary


class Squad1(Scorer):
    def f1(self, answer: Words, reference: Words) -> float:
        return word_f1(answer, reference)


class Squad2(Scorer):
    def references(self, turn: Turn) -> list[Words]:
        return list(filter(None, super().references(turn))) or [[]]

    def score(self, dataset: Dataset, predictions: Predictions | None) -> dict[str, Any]:
        scores = self.all_scores(dataset, predictions)
        impossible = np.array([turn.references == (NO_ANSWER,) for turn in dataset.turns()])
        groups = {"has_answer": ~impossible, "no_answer": impossible}
        return summary(scores) | {k: summary(scores[v]) for k, v in groups.items() if v.any()}
