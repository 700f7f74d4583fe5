from functools import partial
from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from grmr_jax.data.plan import Batch, BatchPlan, Shape, largest

fit = partial(BatchPlan.fit, granularity=Shape(16, 4, 8))
shapes = st.tuples(st.integers(1, 200), st.integers(1, 20), st.integers(0, 30))
sizes = st.lists(shapes, min_size=1, max_size=40).map(np.array)


@given(sizes, st.integers(1, 9), st.integers(1, 5), st.integers(0, 3))
def test_an_epoch_holds_every_example_once_in_few_shapes(sizes, batch_size, max_shapes, epoch):
    plan = fit(sizes, batch_size, max_shapes)
    batches = plan.epoch(0, epoch)
    assert sorted(np.concatenate([each.examples for each in batches])) == list(range(len(sizes)))
    assert len(batches) == len(plan)
    assert sum(len(each.examples) != batch_size for each in batches) <= 1
    assert len({each.shape for each in batches}) <= max_shapes
    assert all((sizes[examples] <= shape).all() for examples, shape in batches)


@given(st.lists(st.integers(1, 12), min_size=3, max_size=9))
def test_no_other_cuts_pad_less(lengths):
    tokens = 16 * np.array(sorted(lengths, reverse=True))
    plan = fit(np.array([(length, 1, 1) for length in tokens]), 1, 3)
    every_cut = combinations(range(1, len(tokens)), 2)
    least = min(sum(g[0] * len(g) for g in np.split(tokens, cuts)) for cuts in every_cut)
    assert sum(shape.tokens * len(examples) for examples, shape in plan.groups) == least


def test_the_order_depends_on_seed_and_epoch_alone():
    plan = fit(np.random.default_rng(0).integers(1, 40, (50, 3)), 4, 3)

    def order(seed, epoch):
        return [each.examples.tolist() for each in plan.epoch(seed, epoch)]

    assert order(0, 1) == order(0, 1)
    assert order(0, 0) != order(0, 1) != order(1, 1)


def test_padding_counts_tokens_turns_and_empty_rows():
    plan = fit(np.array([(16, 3, 1), (8, 1, 1)]), batch_size=2, max_shapes=1)
    assert plan.padding(rows=4) == 1 - (16 * 3 + 8) / (4 * 16 * 3)


def test_the_largest_shapes_are_those_that_no_other_outdoes():
    shapes = [(64, 5), (32, 20), (64, 4), (32, 5), (48, 12), (16, 20), (64, 5)]
    found = largest(Batch(np.arange(1), Shape(*shape, 8)) for shape in shapes)
    assert [batch.shape[:2] for batch in found] == [(32, 20), (48, 12), (64, 5)]
