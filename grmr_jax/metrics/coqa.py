"""CoQA's F1 and exact match, overall and by domain."""

from typing import Any

import numpy as np

from grmr_jax.data.conversations import Dataset, Predictions
from grmr_jax.metrics.overlap import against_references
from grmr_jax.metrics.scorer import Scorer, summary

DOMAIN_GROUPS = {
    "in_domain": ["children_stories", "literature", "mid-high_school", "news", "wikipedia"],
    "out_domain": ["reddit", "science"],
}


class Coqa(Scorer):
    def overall(self, matches: list[float]) -> float:
        return against_references(matches)

    def score(self, dataset: Dataset, predictions: Predictions | None) -> dict[str, Any]:
        scores = self.all_scores(dataset, predictions)
        domains = np.array(
            [
                each.domain
                for each in dataset.conversations
                for _ in filter(self.is_counted, each.turns)
            ]
        )
        groups = {name: np.isin(domains, members) for name, members in DOMAIN_GROUPS.items()}
        return {
            **summary(scores),
            "domains": {str(name): summary(scores[domains == name]) for name in np.unique(domains)},
            **{name: summary(scores[chosen]) for name, chosen in groups.items() if chosen.any()},
        }


class Own(Coqa):
    """For the project's own layout, in which several answers are alternatives."""

    def overall(self, matches: list[float]) -> float:
        return max(matches)
