from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pytest

from grmr_jax.data.conversations import Answer, Conversation, Dataset, Kind, Turn
from grmr_jax.inference.decoding import Choice, choose, point
from grmr_jax.inference.threshold import decide, tune_threshold
from grmr_jax.layers.pointer import Logits
from grmr_jax.metrics.scoring import score


@pytest.mark.parametrize("max_tokens", [1, 3, 50])
def test_the_best_span_is_the_best_of_all_allowed(max_tokens):
    start, end = np.random.default_rng(max_tokens).normal(size=(2, 30, 8)).astype(np.float32)
    pointed = point(Logits(jnp.array(start), jnp.array(end), jnp.zeros((30, 3))), max_tokens)
    spans = [(i, j) for i in range(8) for j in range(i, min(i + max_tokens, 8))]
    for turn, found in enumerate(np.transpose([pointed.first, pointed.last])):
        assert tuple(found) == max(spans, key=lambda s: start[turn, s[0]] + end[turn, s[1]])


def test_only_the_layouts_kinds_are_answers():
    example = SimpleNamespace(passage="a  red boat", offsets=np.array([(0, 1), (3, 6), (7, 11)]))
    logits = Logits(jnp.array([0, 2, 0.0]), jnp.array([0, 0, 2.0]), jnp.array([0, 3, 2.5]))
    coqa, quac = (choose(point(logits, 15), example, layout) for layout in ("coqa", "quac"))
    assert coqa.answer(0) == Answer("no", Kind.NO)
    assert quac.answer(0) == Answer("CANNOTANSWER", Kind.UNKNOWN)
    assert quac.answer(1) == Answer("red boat", Kind.SPAN, 3, 11)


def test_windows_give_their_best_answer_and_their_least_no_answer_score():
    unknown = Answer("", Kind.UNKNOWN)
    first, second = Choice(Answer("a"), 3, unknown, 9), Choice(Answer("b"), 2, unknown, 1)
    assert first.merged(second) == second.merged(first) == Choice(Answer("a"), 3, unknown, 1)


@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_beats_the_tuned_one(seed):
    rng, unknown = np.random.default_rng(seed), Answer("CANNOTANSWER", Kind.UNKNOWN)
    references = [("boat",), ("red boat",), ("CANNOTANSWER",), ("boat", "sail")]
    turns = tuple(Turn(str(n), "", None, references[rng.integers(4)]) for n in range(30))
    dataset = Dataset("quac", (Conversation("", "", turns),))
    choices = {t.id: Choice(Answer("boat"), 0, unknown, float(rng.integers(-5, 5))) for t in turns}

    def f1(threshold):
        return score(dataset, decide(choices, threshold))["f1"]

    assert f1(tune_threshold(dataset, choices)) == pytest.approx(max(map(f1, range(-6, 6))))
