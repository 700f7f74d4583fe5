"""F1 over seeds, overall and in slices, with each group's difference from the first."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from grmr_jax.data.conversations import Dataset, Predictions
from grmr_jax.lab.intervals import Gain, Totals, gain
from grmr_jax.lab.results import Group
from grmr_jax.lab.slices import LAST_TURN, SLICINGS
from grmr_jax.metrics.scoring import SCORERS

log = logging.getLogger(__name__)


class Line(NamedTuple):
    """One group on one slice. Its difference from the first group lies from `low` to `high`."""

    by: str
    slice: str
    turns: int
    name: str
    history: str | None
    seeds: int
    f1: float
    spread: float | None  # The standard deviation over seeds.
    difference: float | None
    low: float | None
    high: float | None
    paper: float | None = None
    trained_on: int = 0  # How many of all the conversations.


class Tally:
    """A data set's scored turns, and sums over them for each conversation."""

    def __init__(self, dataset: Dataset) -> None:
        self._turns, self._scorer = list(dataset.turns()), SCORERS[dataset.layout]
        self._starts = np.cumsum([0, *(len(each.turns) for each in dataset.with_turns())])[:-1]
        self.counted = np.array(list(map(self._scorer.is_counted, self._turns)))

    def scores(self, seeds: Iterable[Predictions]) -> Float[np.ndarray, "seeds turns"]:
        def f1(own: Predictions) -> list[float]:
            return [
                100 * self._scorer.turn_f1(t, own[t.id].text) if counts and t.id in own else 0.0
                for t, counts in zip(self._turns, self.counted, strict=True)
            ]

        return np.array(list(map(f1, seeds)))

    def sums(
        self, values: Float[np.ndarray, "*seeds turns"] | Bool[np.ndarray, " turns"]
    ) -> Float[np.ndarray, "*seeds conversations"]:
        return np.add.reduceat(values * 1.0, self._starts, axis=-1)


def line(
    name: str,
    history: str | None,
    own: Totals,
    baseline: Totals | None,
    turns: Int[np.ndarray, " conversations"],
) -> Line:
    by_seed = own.sum(axis=1) / turns.sum()
    spread = float(by_seed.std(ddof=1)) if len(own) > 1 else None
    against = Gain() if baseline is None else gain(own, baseline, turns)
    count, f1 = int(turns.sum()), float(by_seed.mean())
    return Line("overall", "all", count, name, history, len(own), f1, spread, *against)


def compare(groups: Sequence[Group], slicings: Iterable[str]) -> list[Line]:
    tally = Tally(dataset := groups[0].results[0].dataset)
    scores = [tally.scores(each.predictions for each in group.results) for group in groups]
    lines = []
    for by in dict.fromkeys(["overall", *slicings]):
        values_of, why_empty = SLICINGS[by]
        values = np.array([v for each in dataset.conversations for v in values_of(each)], object)
        found = sorted(set(values[tally.counted]) - {None})
        if len(found) < 2 and why_empty:
            log.warning("There is no breakdown by %s, since %s.", by, why_empty)
        for value in found:
            chosen = tally.counted & (values == value)
            title = f"{value}+" if (by, value) == ("turn", LAST_TURN) else str(value)
            totals, turns = [tally.sums(each * chosen) for each in scores], tally.sums(chosen)
            for group, own in zip(groups, totals, strict=True):
                first, baseline = group.results[0], None if own is totals[0] else totals[0]
                paper = group.paper if by == "overall" else None
                plain = line(group.name, first.history, own, baseline, turns)
                lines.append(
                    plain._replace(by=by, slice=title, paper=paper, trained_on=first.trained_on)
                )
    return lines
