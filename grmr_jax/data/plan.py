"""Which examples share a batch, and the few shapes that batches are padded to.

Each shape costs a compilation, and each padded token costs arithmetic. So the examples are
sorted by length and cut into groups, one for each shape, where that pads the least. Within a
group, examples with about as many turns share a batch: the decoder skips a turn that all lack.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import ge
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

Indices = Int[np.ndarray, " examples"]


class Shape(NamedTuple):
    tokens: int
    turns: int
    question_tokens: int

    def coarse(self) -> "Shape":
        """The next of a few fixed shapes, for input that can't be planned ahead.

        Tokens go to 64, 128, 256, 384, 512, 768, 1024, 1536 and so on, the rest to a power of two.
        """
        tokens, turns, question_tokens = (1 << (size - 1).bit_length() for size in self)
        if 256 < self.tokens <= tokens * 3 // 4:
            tokens = tokens * 3 // 4
        return Shape(max(tokens, 64), max(turns, 4), max(question_tokens, 16))


class Batch(NamedTuple):
    examples: Indices
    shape: Shape


@dataclass(frozen=True)
class BatchPlan:
    sizes: Int[np.ndarray, "examples 3"]  # A Shape for each example.
    batch_size: int
    groups: tuple[Batch, ...]

    @staticmethod
    def fit(
        sizes: Int[np.ndarray, "examples 3"], batch_size: int, max_shapes: int, granularity: Shape
    ) -> "BatchPlan":
        """Shapes are multiples of `granularity`, so that similar data compiles alike."""
        padded = -(-np.maximum(sizes, 1) // granularity) * granularity
        longest_first = np.argsort(-sizes[:, 0], kind="stable")
        starts = np.arange(0, len(sizes), batch_size)
        turns = np.add.reduceat(sizes[longest_first, 1], starts)
        cuts = _cheapest_cuts(padded[longest_first[starts], 0], turns, max_shapes)
        groups = np.split(longest_first, starts[cuts])
        shapes = (Shape(*padded[group].max(axis=0).tolist()) for group in groups)
        return BatchPlan(sizes, batch_size, tuple(map(Batch, groups, shapes)))

    def __len__(self) -> int:
        return -(-len(self.sizes) // self.batch_size)

    def epoch(self, seed: int, number: int) -> list[Batch]:
        """Every example once. The order depends on nothing but the arguments."""
        rng = np.random.default_rng([seed, number])
        batches = []
        for examples, shape in self.groups:
            shuffled = rng.permutation(examples)
            by_turns = shuffled[np.argsort(-self.sizes[shuffled, 1], kind="stable")]
            for start in range(0, len(examples), self.batch_size):
                batches.append(Batch(by_turns[start : start + self.batch_size], shape))
        return [batches[index] for index in rng.permutation(len(batches))]

    def padding(self, rows: int) -> float:
        """The share of computed (token, turn) pairs that are padding, in batches of `rows`."""
        tokens, turns, _ = self.sizes.T
        computed = sum(rows * shape.tokens * turns[each].max() for each, shape in self.epoch(0, 0))
        return float(1 - tokens @ turns / computed)


def largest(batches: Iterable[Batch]) -> list[Batch]:
    """One of each shape that fits in no other, the largest first."""
    by_shape = {batch.shape: batch for batch in batches}
    kept = [own for own in by_shape if sum(all(map(ge, other, own)) for other in by_shape) == 1]
    kept.sort(key=lambda shape: shape.tokens * shape.turns, reverse=True)
    return [by_shape[shape] for shape in kept]


def _cheapest_cuts(
    tokens: Int[np.ndarray, " batches"], turns: Int[np.ndarray, " batches"], max_groups: int
) -> list[int]:
    """Where to cut batches, longest first, so that the sum of tokens times turns is least."""
    edges = np.array([0, *np.flatnonzero(np.diff(tokens)) + 1, len(tokens)])
    turns_before = np.concatenate([[0], np.cumsum(turns)])[edges]
    # cost[i, j] is that of one group from edge i to edge j, which may be empty.
    spanned = turns_before - turns_before[:, None]
    cost = np.where(spanned >= 0, np.append(tokens, 0)[edges, None] * spanned, np.inf)
    cheapest, choices = cost[0], []
    for _ in range(min(max_groups, len(edges)) - 1):
        totals = cheapest[:, None] + cost
        cheapest = totals.min(axis=0)
        choices.append(totals.argmin(axis=0))
    cuts, edge = set(), len(edges) - 1
    for choice in reversed(choices):
        edge = choice[edge]
        cuts.add(int(edges[edge]))
    return sorted(cuts - {0, len(tokens)})
