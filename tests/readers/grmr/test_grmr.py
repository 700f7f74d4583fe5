from dataclasses import replace
from functools import partial
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from plain_grmr import PlainGrmr

from grmr_jax.data.conversations import Turn
from grmr_jax.data.plan import Batch, Shape
from grmr_jax.layers.model_def import ModelDef
from grmr_jax.memory.gated import GatedMemory
from grmr_jax.memory.rule import Encoded
from grmr_jax.memory.rules import RULES
from grmr_jax.readers.examples import collate
from grmr_jax.readers.grmr.config import FeatureSpec, GrmrConfig
from grmr_jax.readers.grmr.featuriser import Columns, GrmrExample
from grmr_jax.readers.grmr.model import Grmr
from grmr_jax.readers.loss import answer_loss

SPEC = FeatureSpec(
    pipeline="", vectors="", word_width=6, pos_tags=list("abcd"), ner_tags=list("abc")
)
CONFIG = GrmrConfig(hidden=4, pos_width=3, ner_width=2)
VARIANTS = [{"memory": name} for name, (rule, _) in RULES.items() if rule is GatedMemory]
VARIANTS += [{"self_attention": "projected", "pointer_query": "memory"}]
SHAPE = Shape(tokens=9, turns=4, question_tokens=5)
TABLE = np.random.default_rng(0).normal(size=(20, SPEC.word_width)).astype(np.float32)


def example(tokens, question_lengths, seed):
    rng, turns = np.random.default_rng(seed), len(question_lengths)
    columns = Columns(
        words=rng.integers(len(TABLE), size=tokens),
        pos=rng.integers(4, size=tokens),
        ner=rng.integers(3, size=tokens),
        offsets=np.zeros((tokens, 2), int),
        question_words=rng.integers(len(TABLE), size=sum(question_lengths)),
        question_offsets=np.zeros((sum(question_lengths), 2), int),
        question_lengths=np.array(question_lengths),
        matches=rng.random((turns * tokens, 3)) < 0.3,
        targets=rng.integers([tokens + 3, tokens + 3, 3, 3], size=(turns, 4)),
    )
    return GrmrExample("", (Turn("", ""),) * turns, columns, TABLE)


EXAMPLES = [example(9, [5, 2, 3, 1], seed=1), example(6, [3, 4, 2], seed=2)]


def batch_of(examples, shape=SHAPE, rows=2):
    return collate(examples, Batch(np.arange(len(examples)), shape), range(rows))


class Subject:
    def __init__(self, config, dtype):
        model_def = ModelDef(
            lambda rngs: Grmr(config, SPEC, dialog_acts=True, dtype=dtype, rngs=rngs)
        )
        # Larger than the first weights and with no zero biases, so that every term matters.
        rng = np.random.default_rng(3)
        self.weights = {
            name: rng.normal(0, 0.4, leaf.shape).astype(np.float32)
            for name, leaf in model_def.shapes.items()
        }
        self.model = model_def.bind(jax.device_put(self.weights))
        self._run = jax.jit(lambda weights, inputs, keys: model_def.bind(weights)(inputs, keys))

        def loss(weights, inputs, targets, keys):
            return answer_loss(model_def.bind(weights)(inputs, keys)[0], targets)[0]

        self._gradients = jax.jit(jax.grad(loss))

    def run(self, batch, keys=None):
        return jax.device_get(self._run(self.weights, batch[0], keys))

    def gradients(self, batch, keys=None):
        return jax.device_get(self._gradients(self.weights, *batch, keys))


SUBJECTS = {}


def subject(config=CONFIG, dtype=jnp.float32):
    if (key := (repr(config), dtype)) not in SUBJECTS:
        SUBJECTS[key] = Subject(config, dtype)
    return SUBJECTS[key]


def real_logits(logits, row, example):
    tokens, turns, _ = example.shape
    start, end, *heads = (each[row, :turns] for each in logits)
    return np.hstack([start[:, :tokens], end[:, :tokens], *heads])


def keys_for(rows):
    return jax.vmap(jax.random.key)(np.arange(rows))


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_equals_a_plain_reading_of_the_equations(changes):
    config = CONFIG.model_copy(update=changes)
    logits, _ = subject(config).run(batch_of(EXAMPLES))
    for row, each in enumerate(EXAMPLES):
        columns = each.columns
        words = np.split(TABLE[columns.question_words], columns.question_lengths.cumsum()[:-1])
        questions = zip(words, np.split(columns.matches, len(words)), strict=True)
        turns = PlainGrmr(subject(config).weights, config).converse(
            TABLE[columns.words], columns.pos, columns.ner, questions
        )
        expected = [np.concatenate(turn) for turn in turns]
        np.testing.assert_allclose(real_logits(logits, row, each), expected, atol=1e-5)


@pytest.mark.parametrize("dropout", [False, True])
def test_padding_and_neighbours_change_no_logit(dropout):
    short = example(6, [3, 0, 2], seed=2)  # Its second question has no words.
    alone, _ = subject().run(batch_of([short], short.shape, 1), keys_for(1) if dropout else None)
    batch = batch_of([short, EXAMPLES[0]], Shape(16, 7, 8), rows=4)
    passage, questions, _ = batch[0]
    passage.words[~passage.mask] = questions.words[~questions.mask] = 7  # Whatever it holds.
    padded, _ = subject().run(batch, keys_for(4) if dropout else None)
    np.testing.assert_allclose(
        real_logits(padded, 0, short), real_logits(alone, 0, short), atol=1e-5
    )


@pytest.mark.parametrize("changes", [{"remat": "keep_products", "unroll": 2}, {"remat": "none"}])
def test_how_a_step_is_run_changes_no_gradient(changes):
    usual = subject().gradients(batch_of(EXAMPLES))
    other = subject(CONFIG.model_copy(update=changes)).gradients(batch_of(EXAMPLES))
    for name in usual:
        np.testing.assert_allclose(other[name], usual[name], rtol=1e-4, atol=1e-5)


def test_each_policy_stores_more_than_the_one_before():
    def stored(remat):
        config = CONFIG.model_copy(update={"remat": remat})
        model = ModelDef(
            lambda rngs: Grmr(config, SPEC, dialog_acts=True, dtype=jnp.bfloat16, rngs=rngs)
        )
        run = partial(jax.vjp, lambda weights: model.bind(weights)(batch_of(EXAMPLES)[0])[0])
        return sum(leaf.size for leaf in jax.tree.leaves(jax.eval_shape(run, model.shapes)))

    assert stored("turn") < stored("keep_products") < stored("none")


def test_a_hosts_share_is_those_rows_of_the_whole_batch():
    batch = Batch(np.arange(2), SHAPE)
    shares = [collate(EXAMPLES, batch, rows) for rows in (range(1), range(1, 3), range(3, 4))]
    joined = jax.tree.map(lambda *parts: np.concatenate(parts), *shares)
    jax.tree.map(np.testing.assert_array_equal, joined, batch_of(EXAMPLES, rows=4))


def test_padding_changes_no_gradient():
    tight = subject().gradients(batch_of(EXAMPLES))
    padded = subject().gradients(batch_of(EXAMPLES, Shape(16, 7, 8), rows=4))
    for name in tight:
        np.testing.assert_allclose(padded[name], tight[name], atol=1e-4, err_msg=name)


def test_dropout_follows_its_key():
    batch = batch_of([EXAMPLES[0]] * 2)
    first, second = subject().run(batch, keys_for(2))[0].kinds
    assert np.abs(first - second).min() > 0
    np.testing.assert_array_equal(subject().run(batch, keys_for(2))[0].kinds[0], first)


def logits_with_another_question(config, turn):
    batch = batch_of(EXAMPLES)
    before, _ = subject(config).run(batch)
    batch[0].questions.words[0, turn] += 1
    batch[0].questions.matches[0, turn] ^= True
    after, _ = subject(config).run(batch)
    return (real_logits(logits, 0, EXAMPLES[0]) for logits in (before, after))


@pytest.mark.parametrize("memory", RULES)
def test_a_question_reaches_no_earlier_turn_and_later_ones_only_through_memory(memory):
    before, after = logits_with_another_question(CONFIG.model_copy(update={"memory": memory}), 1)
    changed = (before != after).any(axis=1).tolist()
    assert changed == [False, True, memory != "none", memory != "none"]


def test_no_logit_depends_on_an_answer():
    columns = EXAMPLES[0].columns
    other = replace(EXAMPLES[0], columns=columns._replace(targets=0 * columns.targets))
    logits, _ = subject().run(batch_of([EXAMPLES[0], other]))
    np.testing.assert_allclose(
        real_logits(logits, 0, other), real_logits(logits, 1, other), atol=1e-6
    )


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_every_parameter_gets_a_finite_gradient(changes):
    gradients = subject(CONFIG.model_copy(update=changes)).gradients(batch_of(EXAMPLES))
    for name, gradient in gradients.items():
        assert np.isfinite(gradient).all() and np.abs(gradient).max() > 1e-6, name


def test_bfloat16_stays_near_float32():
    batch, half = batch_of(EXAMPLES), subject(CONFIG, jnp.bfloat16)
    exact, rounded = (real_logits(s.run(batch)[0], 0, EXAMPLES[0]) for s in (subject(), half))
    assert 0 < np.abs(exact - rounded).max() < 0.05
    expected = subject().gradients(batch)
    for name, gradient in half.gradients(batch).items():
        error = np.linalg.norm(gradient - expected[name])
        assert gradient.dtype == np.float32
        assert error < 0.1 * np.linalg.norm(expected[name]) + 1e-3, name


def test_turn_by_turn_equals_the_scan():
    logits, traces = subject().run(batch_of(EXAMPLES))
    model, (passage, questions, _) = subject().model, EXAMPLES[0].inputs(SHAPE)
    encoded, memory = nnx.jit(Grmr.begin)(model, passage)
    ask = jax.jit(lambda memory, question: model.ask(passage, encoded, memory, question))
    for turn in range(SHAPE.turns):
        memory, (own, _) = ask(memory, jax.tree.map(itemgetter(turn), questions))
        np.testing.assert_allclose(own.start, logits.start[0, turn], atol=1e-5)
    assert (traces["passage_gate"][0, 0], traces["question_gate"][0, 0]) == (0, 1)
    assert all(((gate[0, 1:] > 0) & (gate[0, 1:] < 1)).all() for gate in traces.values())


def fresh_model():
    spec = SPEC.model_copy(update={"word_width": 300})
    return Grmr(GrmrConfig(hidden=32), spec, dialog_acts=False, dtype=jnp.float32, rngs=nnx.Rngs(0))


def test_at_the_start_the_question_memory_is_mostly_the_current_question():
    rule, rng = fresh_model().rule, np.random.default_rng(0)
    passage = Encoded(jnp.zeros((1, 64)), jnp.zeros(64), jnp.ones(1, bool))

    def query(summaries):
        memory = rule.start(passage)
        for each in summaries:
            memory = rule.write(memory, passage, passage._replace(summary=each))
        return rule.query(memory)

    slopes = jax.jit(jax.jacobian(query))(rng.normal(0, 0.1, (2, 64)).astype(np.float32))
    first, current = np.sqrt((slopes**2).sum(axis=(0, 2)) / 64)
    assert 0.1 < first < current / 2


def test_at_the_start_the_passage_memory_is_as_strong_as_the_encoders_output():
    table = np.random.default_rng(0).normal(0, 0.35, (20, 300)).astype(np.float32)  # As GloVe's.
    long = replace(example(40, [5], seed=1), table=table)
    passage, questions, _ = long.inputs(long.shape)

    @nnx.jit
    def spreads(model):
        encoded, memory = model.begin(passage)
        memory, _ = model.ask(passage, encoded, memory, jax.tree.map(itemgetter(0), questions))
        return memory.passage.std(axis=0).mean() / encoded.states.std(axis=0).mean()

    assert 0.33 < spreads(fresh_model()) < 3
