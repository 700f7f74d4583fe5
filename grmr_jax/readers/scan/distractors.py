"""Training examples hidden among other passages, so that the router meets long texts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grmr_jax.readers.scan.examples import ScanExample

MOST_OTHERS, MOST_TOKENS = 12, 3072
JUMPS = 0.5  # The share of conversations that then follow one about another of the passages.


def hidden(
    example: ScanExample, among: Sequence[ScanExample], rng: np.random.Generator
) -> ScanExample:
    row, texts = [example], {example.passage}
    for other in (among[index] for index in rng.integers(len(among), size=MOST_OTHERS).tolist()):
        fits = sum(each.shape.tokens for each in (*row, other)) <= MOST_TOKENS
        if fits and other.passage not in texts:
            row.append(other)
            texts.add(other.passage)
    order = rng.permutation(len(row))
    starts = np.cumsum([0, *(row[index].shape.tokens for index in order)])[np.argsort(order)]
    own, last = starts[[0, -1]].tolist()
    earlier = [each.moved(own) for each in example.earlier]
    if len(row) > 1 and not earlier and rng.random() < JUMPS:
        earlier = [each.moved(last) for each in row[-1].exchanges]
    return replace(
        example,
        documents=tuple(row[index].documents[0] for index in order),
        exchanges=tuple(each.moved(own) for each in example.exchanges),
        earlier=tuple(earlier),
    )
