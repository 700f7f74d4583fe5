"""The history methods' layers, and the BERT reader with each method."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from samples import bert_type

from grmr_jax.data import synthetic
from grmr_jax.data.conversations import Dataset
from grmr_jax.data.plan import Batch, Shape
from grmr_jax.layers.model_def import ModelDef
from grmr_jax.layers.weight_names import load_pretrained
from grmr_jax.readers.bert.config import BertConfig
from grmr_jax.readers.bert.history.attended import PaddedHistory
from grmr_jax.readers.bert.history.method import PastTurn
from grmr_jax.readers.bert.history.methods import METHODS
from grmr_jax.readers.examples import collate
from grmr_jax.readers.loss import answer_loss

WIDTH = 6
RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(30, WIDTH)).astype(np.float32)
PADDING = TABLE[-1] / 2
WINDOW, QUESTION = RNG.integers(30, size=7), RNG.integers(30, size=3)
HISTORY = [PastTurn(RNG.integers(30, size=2), RNG.integers(30, size=n), None) for n in (3, 1, 4, 2)]


def feature(name, history, **settings):
    """The method's feature for WINDOW, and its weights."""
    method = METHODS[name](BertConfig(attention_width=5, **settings), None)
    layer = method.layer(WIDTH, jnp.float32, nnx.Rngs(0))
    layer.relevance.diagonal[...] = jnp.linspace(-2, 3, 5)
    if settings.get("turn_ages"):
        layer.ages[...] = jnp.asarray(TABLE[:4] / 4)
    if layer.padding is not None:
        layer.padding[...] = jnp.asarray(PADDING / (method.turns if name == "impfeat" else 1))
    inputs = method.inputs(None, QUESTION, history[: method.turns])
    run = jax.jit(partial(layer, embed=jnp.asarray(TABLE).__getitem__, key=None))
    return np.asarray(run(TABLE[WINDOW], inputs)), nnx.to_pure_dict(nnx.state(layer))


def relevance(weights, token, word):
    u, d = np.array(weights["relevance"]["projection"]).T, np.diag(weights["relevance"]["diagonal"])
    x, h = ((row - row.mean()) / (row.std() * WIDTH**0.5) for row in TABLE[[token, word]])
    return np.tanh(u @ x) @ d @ np.tanh(u @ h)  # Eq. 1


def attended(weights, token, words, length):
    """The scores and values of one turn, which is padded to `length`."""
    scores, values = [relevance(weights, token, word) for word in words], list(TABLE[words])
    count = length - len(words) if "padding" in weights else 0
    return np.array(scores + [3.5] * count), np.array(values + [PADDING] * count)


def plain_impression(weights, token, turns, selected, length):
    r, values = zip(*(attended(weights, token, turn, length) for turn in turns), strict=True)
    total = sum(np.exp(each).sum() for each in r)
    alpha = [np.exp(each) / total for each in r]  # Eq. 2
    top = sorted(range(len(turns)), key=lambda i: -r[i][: len(turns[i])].sum())[:selected]  # Eq. 6
    alpha = [each * (1 if i in top else 0.001) for i, each in enumerate(alpha)]  # Eq. 7 and 8
    for i, turn in enumerate(turns if "ages" in weights else ()):
        values[i][: len(turn)] += TABLE[i]
    q = np.array([each @ own for each, own in zip(alpha, values, strict=True)])  # Eq. 9
    w = np.exp(q @ np.array(weights["turn_scorer"]))
    return w / w.sum() @ q  # Eq. 4 and 5


@pytest.mark.parametrize("turns", [1, 2, 4])
@pytest.mark.parametrize(
    ("settings", "selected"),
    [
        ({}, 3),
        ({"selected_turns": 1}, 1),
        ({"selection": "off"}, None),
        ({"turn_ages": True}, 3),
        ({"history_padding": "masked"}, 3),
        ({"history_turns": 11, "turn_tokens": 6}, 3),  # Other padding.
    ],
)
def test_impfeat_equals_a_plain_reading_of_the_equations(turns, settings, selected):
    found, weights = feature("impfeat", HISTORY[:turns], **settings)
    said = [[*turn.question, *turn.answer] for turn in HISTORY[:turns]]
    length = settings.get("turn_tokens", 64)
    expected = [plain_impression(weights, token, said, selected, length) for token in WINDOW]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def first_attention(name, window, turns, **settings):
    """An untrained layer's weights on the history's words, at a real encoder's scale."""
    rng = np.random.default_rng(1)
    # BERT's embeddings are this small, and a third of their variance is common to all words.
    table = jnp.asarray(0.03 * rng.normal(size=(80, 768)) + 0.02 * rng.normal(size=768))
    layer = METHODS[name](BertConfig(**settings), None).layer(768, jnp.float32, nnx.Rngs(0))
    padded = PaddedHistory.of(turns, turns=4, words=64)
    _, weights, _ = layer.attend(table[np.array(window)], padded, table.__getitem__)
    return weights[:, padded.mask.ravel()]


@pytest.mark.parametrize("name", ["impfeat", "att_pha"])
def test_from_the_start_a_word_attends_to_itself_at_a_real_encoders_scale(name):
    weights = first_attention(name, range(80), np.split(np.arange(60), 4))
    assert np.diag(weights).mean() > 0.5 > weights[60:].sum(axis=1).mean()


@pytest.mark.parametrize(
    ("length", "matched"), [(1, [1, 2, 3, 4, 5, 7, 8, 9]), (2, [2, 3, 4, 8]), (3, [3, 4])]
)
def test_a_word_matches_only_at_the_end_of_a_phrase_that_one_turn_has(length, matched):
    turns = [np.arange(1, 65), np.array([65, 66])]  # The first is full, so the two adjoin.
    window = [70, 1, 2, 3, 4, 9, 71, 63, 64, 65]
    weights = first_attention("impfeat", window, turns, phrase_tokens=length)
    assert list(np.flatnonzero(weights.max(axis=1) > 0.2)) == matched


@pytest.mark.parametrize(("rate", "expected"), [(None, 25), (2, 2)])
def test_the_attention_rate_covers_only_the_weights_of_eq_1(rate, expected):
    subject = Subject("impfeat", history_rate=25, attention_rate=rate)
    weights = [name for name in subject.weights if name.startswith("history.")]
    rates = {name.split(".")[-1]: subject.reader_type.role(name, None).rate for name in weights}
    assert rates == {"projection": expected, "diagonal": expected, "padding": 25, "turn_scorer": 25}


@pytest.mark.parametrize("selection", ["top", "off", "random"])
def test_impfeat_is_zero_at_the_first_turn(selection):
    assert not feature("impfeat", [], selection=selection)[0].any()


def test_random_selection_works_without_a_key_and_repeats():
    first, second, off = (
        feature("impfeat", HISTORY, selection=s)[0] for s in ("random", "random", "off")
    )
    assert (first == second).all() and np.abs(first - off).max() > 0.01


@pytest.mark.parametrize("window", [20, 384])
@pytest.mark.parametrize("name", ["att_phqa", "att_pha"])
def test_word_attention_equals_a_plain_reading_of_the_equations(name, window):
    found, weights = feature(name, HISTORY, window=window)
    pairs = [part for turn in HISTORY[:2] for part in (turn.question, turn.answer)]
    earlier = pairs if name == "att_phqa" else [turn.answer for turn in HISTORY]
    said = np.concatenate([QUESTION, *earlier])
    for token, own in zip(WINDOW, found, strict=True):
        scores, values = attended(weights, token, said, window)
        np.testing.assert_allclose(own, np.exp(scores) @ values / np.exp(scores).sum(), atol=1e-5)


class Subject:
    def __init__(self, history, **settings):
        sizes = {"window": 64, "question_tokens": 30, "stride": 20}
        self.reader_type = reader_type = bert_type(history=history, **sizes, **settings)
        features = reader_type.featurise(Dataset("coqa", (synthetic.generate("one"),)))
        self.windows = reader_type.examples([features])
        options = {"dialog_acts": False, "dtype": jnp.float32, "platform": "cpu"}
        self.model_def = ModelDef(
            lambda rngs: reader_type.build(features.spec, rngs=rngs, **options)
        )
        spec, _, files = reader_type.encoder
        pretrained = load_pretrained(files, spec.architecture, self.model_def.shapes)
        self.weights = self.model_def.init(0, pretrained)

    def batch(self, chosen, tokens, rows):
        return collate(self.windows, Batch(np.array(chosen), Shape(tokens, 1, 1)), range(rows))

    def logits(self, weights, inputs, keys=None):
        return self.model_def.bind(weights)(inputs, keys)[0]


@pytest.mark.parametrize("name", METHODS)
def test_every_method_trains_all_its_weights(name):
    subject, optimizer = Subject(name), optax.adam(0.01)
    rows = len(subject.windows)
    inputs, targets = subject.batch(range(rows), 64, rows + 1)
    keys = jax.random.split(jax.random.key(0), rows + 1)

    @jax.jit
    def step(weights, state):
        loss, gradients = jax.value_and_grad(
            lambda weights: answer_loss(subject.logits(weights, inputs, keys), targets)[0]
        )(weights)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(weights, updates), state, loss, gradients

    weights, state, first_loss, gradients = step(subject.weights, optimizer.init(subject.weights))
    for key, gradient in jax.device_get(gradients).items():
        # The span head's bias moves all logits alike.
        assert np.isfinite(gradient).all() and (gradient.any() or key == "span.bias"), key
    for _ in range(5):
        weights, state, loss, _ = step(weights, state)
    assert loss < 0.9 * first_loss


@pytest.mark.parametrize("phrase_tokens", [1, 3])
def test_padding_and_neighbours_change_no_logit(phrase_tokens):
    subject = Subject(list(METHODS), phrase_tokens=phrase_tokens)
    weights = {name: weight + 0.1 for name, weight in subject.weights.items()}
    last = len(subject.windows) - 1
    tokens, run = subject.windows[last].shape.tokens, jax.jit(subject.logits)
    alone = run(weights, subject.batch([last], tokens, 1)[0])
    padded = run(weights, subject.batch([last, 0], 96, 3)[0])
    np.testing.assert_allclose(padded.start[0, :, :tokens], alone.start[0], atol=1e-5)
    np.testing.assert_allclose(padded.kinds[0], alone.kinds[0], atol=1e-5)
