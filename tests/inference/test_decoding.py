import jax
import jax.numpy as jnp
import numpy as np
import pytest

from grmr_jax.data import coqa, quac
from grmr_jax.data.conversations import Conversation, Dataset, Kind, Turn
from grmr_jax.inference.decoding import Candidate, Choice, choose
from grmr_jax.inference.threshold import decide, tune_threshold
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.pointer import Logits
from grmr_jax.layers.shortlist import CANDIDATES, shortlist
from grmr_jax.metrics.scoring import score

PASSAGE, OFFSETS = "a  red boat", np.array([(0, 1), (3, 6), (7, 11), (0, 0)])


def choice(unknown, **spans):
    known = [
        Candidate(logit, Kind.SPAN, PASSAGE.index(text), PASSAGE.index(text) + len(text))
        for text, logit in spans.items()
    ]
    return Choice(PASSAGE, quac.KIND_TEXTS, known, Candidate(unknown, Kind.UNKNOWN))


@pytest.mark.parametrize("max_tokens", [1, 3, 50])
def test_the_best_spans_are_the_best_of_all_allowed(max_tokens):
    start, end = np.random.default_rng(max_tokens).normal(size=(2, 30, 8)).astype(np.float32)
    best = shortlist(Logits(jnp.array(start), jnp.array(end), jnp.zeros((30, 3))), max_tokens)
    spans = [[i, j] for i in range(8) for j in range(i, min(i + max_tokens, 8))]
    for turn, found in enumerate(np.stack([best.first, best.last], axis=-1)):
        ranked = sorted(spans, key=lambda s: -start[turn, s[0]] - end[turn, s[1]])
        assert found.tolist() == ranked[:CANDIDATES]


def test_only_the_layouts_kinds_and_real_tokens_are_answers():
    start, end = jnp.array([[0, 2, 0, MASKED], [0, 0, 2, MASKED]])
    best = jax.device_get(shortlist(Logits(start, end, jnp.array([0, 3, 2.5])), 15))
    any_kind, spans = (choose(best, PASSAGE, OFFSETS, each.KIND_TEXTS) for each in (coqa, quac))
    assert (any_kind.answer(0).text, any_kind.answer(0).kind) == ("no", Kind.NO)
    assert (spans.answer(0).text, spans.answer(0).start) == ("CANNOTANSWER", None)
    answer = spans.answer(1, alternatives=20)
    assert (answer.text, answer.kind, answer.start, answer.end) == ("red boat", Kind.SPAN, 3, 11)
    assert len(answer.alternatives) == 6  # Five more spans, and "unknown".


def test_windows_give_their_best_answers_once_and_their_least_no_answer_score():
    first, second = choice(9, red=3, boat=1), choice(1, boat=2)
    assert first.merged(second) == second.merged(first) == choice(1, red=3, boat=2)


def test_scores_are_shares_of_one_and_count_the_threshold():
    best = choice(np.log(4), red=np.log(5), boat=0).answer(np.log(2), alternatives=5)
    ranked = {each.text: each.score for each in (best, *best.alternatives)}
    assert list(ranked) == ["red", "CANNOTANSWER", "boat"]
    assert list(ranked.values()) == pytest.approx([5 / 8, 2 / 8, 1 / 8])


@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_beats_the_tuned_one(seed):
    rng = np.random.default_rng(seed)
    references = [("boat",), ("red boat",), ("CANNOTANSWER",), ("boat", "sail")]
    turns = tuple(Turn(str(n), "", None, references[rng.integers(4)]) for n in range(30))
    dataset = Dataset("quac", (Conversation("", "", turns),))
    choices = {t.id: choice(float(rng.integers(-5, 5)), boat=0) for t in turns}

    def f1(threshold):
        return score(dataset, decide(choices, threshold))["f1"]

    assert f1(tune_threshold(dataset, choices)) == pytest.approx(max(map(f1, range(-6, 6))))
