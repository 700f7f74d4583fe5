"""F1 over seeds, overall and in slices, with a paired bootstrap over conversations."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from grmr_jax.data import probe
from grmr_jax.data.conversations import Conversation, Dataset
from grmr_jax.lab.results import Group
from grmr_jax.metrics.scoring import SCORERS

RESAMPLES, CONFIDENCE, LAST_TURN = 4000, 95, 15

# What each turn of a conversation is sliced by. None leaves it out.
SLICINGS: dict[str, Callable[[Conversation], Iterable[int | str | None]]] = {
    "overall": lambda each: ("all" for _ in each.turns),
    "turn": lambda each: (min(number + 1, LAST_TURN) for number in range(len(each.turns))),
    "kind": lambda each: (turn.answer.kind.value if turn.answer else None for turn in each.turns),
    "domain": lambda each: (each.domain or None for _ in each.turns),
    "distance": lambda each: (
        d if each.domain == probe.DOMAIN else None for d in probe.distances(each)
    ),
}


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
    paper: float | None
    trained_on: int  # How many of all the conversations.


def compare(groups: Sequence[Group], slicings: Iterable[str]) -> list[Line]:
    dataset = groups[0].results[0].dataset
    scorer, turns = SCORERS[dataset.layout], list(dataset.turns())
    counted = np.array([scorer.is_counted(turn) for turn in turns])
    scores = [_turn_scores(group, dataset) for group in groups]
    all_gains = [own.mean(axis=0) - scores[0].mean(axis=0) for own in scores]
    sizes = [len(each.turns) for each in dataset.with_turns()]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    draws = np.random.default_rng(0).multinomial(
        len(sizes), [1 / len(sizes)] * len(sizes), RESAMPLES
    )

    lines = []
    for by in dict.fromkeys(["overall", *slicings]):
        values = np.array([v for each in dataset.conversations for v in SLICINGS[by](each)], object)
        for value in sorted(set(values[counted]) - {None}):
            chosen = counted & (values == value)
            title = f"{value}+" if (by, value) == ("turn", LAST_TURN) else str(value)
            for group, own, gains in zip(groups, scores, all_gains, strict=True):
                by_seed = own[:, chosen].mean(axis=1)
                against = (
                    (None,) * 3 if own is scores[0] else bootstrap(gains, chosen, owners, draws)
                )
                lines.append(
                    Line._make([
                        *(by, title, int(chosen.sum()), group.name, group.results[0].history),
                        *(len(by_seed), float(by_seed.mean())),
                        float(by_seed.std(ddof=1)) if len(by_seed) > 1 else None,
                        *against,
                        group.paper if by == "overall" else None,
                        group.results[0].trained_on,
                    ])
                )  # fmt: skip
    return lines


def bootstrap(
    gains: Float[np.ndarray, " turns"],
    chosen: Bool[np.ndarray, " turns"],
    owners: Int[np.ndarray, " turns"],
    draws: Int[np.ndarray, "resamples conversations"],
) -> tuple[float, float | None, float | None]:
    """The mean gain and its interval. Turns lean on each other, so conversations are drawn."""
    mean = float(gains[chosen].mean())
    if len(np.unique(owners[chosen])) < 2:
        return mean, None, None
    totals, counts = (draws @ np.bincount(owners, each) for each in (gains * chosen, chosen))
    tail = (100 - CONFIDENCE) / 2
    low, high = np.percentile(totals[counts > 0] / counts[counts > 0], [tail, 100 - tail])
    return mean, float(low), float(high)


def _turn_scores(group: Group, dataset: Dataset) -> Float[np.ndarray, "seeds turns"]:
    f1 = SCORERS[dataset.layout].turn_f1
    answers = (result.predictions for result in group.results)
    return 100 * np.array(
        [[f1(t, own[t.id].text) if t.id in own else 0 for t in dataset.turns()] for own in answers]
    )
