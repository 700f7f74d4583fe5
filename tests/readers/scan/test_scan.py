"""The scan reader with random weights, none of which is zero, on a tiny encoder."""

from dataclasses import replace
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import STORY, TINY_SCAN, bert_type

from grmr_jax.data.conversations import Answer, Conversation, Dataset, Kind, Turn
from grmr_jax.data.plan import Shape
from grmr_jax.errors import UserError
from grmr_jax.inference.decoding import choose
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.model_def import ModelDef
from grmr_jax.layers.pointer import KINDS
from grmr_jax.layers.selection import best_in_order
from grmr_jax.layers.shortlist import Decoding, shortlist
from grmr_jax.layers.trees import stacked
from grmr_jax.memory.rules import RULES
from grmr_jax.readers.examples import stack
from grmr_jax.readers.scan import examples, history
from grmr_jax.readers.scan.distractors import hidden
from grmr_jax.readers.scan.model import Carry
from grmr_jax.runs.config import defaults
from grmr_jax.runs.reader_types import to_train
from grmr_jax.text import sentences

PASSAGE = f"It rained in April. {STORY} The raft was red. Her sister came too."
ANSWERS = {"What?": "a raft", "When?": "May", "Red?": "yes", "Who?": "Her sister", "And?": "rained"}


def turn(question, text, passage=PASSAGE):
    if text == "yes":
        return Turn(question, question, Answer(text, Kind.YES))
    start = passage.index(text)
    return Turn(question, question, Answer(text, Kind.SPAN, start, start + len(text)))


TURNS = tuple(turn(*pair) for pair in ANSWERS.items())


def definition(reader_type):
    spec, options = (
        reader_type.spec,
        {"dialog_acts": False, "dtype": jnp.float32, "platform": "cpu"},
    )
    return ModelDef(lambda rngs: reader_type.build(spec, **options, rngs=rngs))


class Tiny:
    def __init__(self, **settings):
        changes = TINY_SCAN | {f"model.{key}": value for key, value in settings.items()}
        self.type = to_train(defaults("scan").updated(changes))
        self.definition, rng = definition(self.type), np.random.default_rng(0)
        self.weights = {
            name: jnp.float32(0.3 * rng.normal(size=each.shape) + name.endswith(".scale"))
            for name, each in self.definition.shapes.items()
        }
        self.run = jax.jit(lambda weights, *inputs: self.definition.bind(weights)(*inputs))

    def example(self, turns=TURNS, passage=PASSAGE, **changes):
        dataset = Dataset("jsonl", (Conversation(0, passage, tuple(turns)),))
        return replace(self.type.featurise(dataset).conversations[0], **changes)

    def __call__(self, example, keys=None, shape=Shape(128, 5, 16)):  # noqa: B008
        outputs = self.run(self.weights, stacked(example.inputs(shape)), keys)
        return jax.tree.map(lambda leaf: np.asarray(leaf[0]), outputs)


tiny = cache(Tiny)


def test_with_all_tokens_kept_and_no_history_it_is_the_bert_reader():
    passage = "Nora built a raft."
    scan, bert = tiny(router_weight=0), bert_type(history="none", window=64, question_tokens=16)
    turns = [turn("What?", "a raft", passage)]
    [window] = bert.examples([bert.featurise(Dataset("jsonl", (Conversation(0, passage, turns),)))])
    expected, _ = jax.jit(lambda x: definition(bert).bind(scan.weights)(x))(stack([window])[0])
    new = "roles", "notes", "bridge.to_kinds"
    weights = scan.weights | {name: 0 * scan.weights[name] for name in new}
    inputs = stacked(scan.example(turns, passage).inputs(Shape(128, 5, 16)))
    found, _ = scan.run(weights, inputs, None)
    for ours, theirs in zip(found[:3], expected[:3], strict=True):
        ours, theirs = np.asarray(ours[0, 0]), np.asarray(theirs[0, 0])
        np.testing.assert_allclose(ours[ours > MASKED], theirs[theirs > MASKED], atol=1e-5)


@pytest.mark.parametrize(("positions", "is_squeezed"), [(20, True), (60, False)])
def test_only_a_longer_text_is_squeezed_into_the_known_positions(positions, is_squeezed):
    scan, plain = Tiny(positions=positions), tiny()
    table = scan.weights["encoder.positions"]
    scan.weights["encoder.positions"] = table.at[positions:].set(jnp.nan)
    found, expected = (each(each.example())[0].start for each in (scan, plain))
    assert np.isfinite(found).all() and np.allclose(found, expected, atol=1e-5) != is_squeezed


def test_the_routers_weight_moves_whole_sentences_and_not_training():
    plain, weighed = tiny(router_weight=0), tiny()
    example, keys = plain.example(), jax.random.split(jax.random.key(0), 1)
    before, after = (each(example)[0].start[0] for each in (plain, weighed))
    shifts, numbers = after - before, example.inputs(Shape(128, 5, 16)).passage.sentences
    by_sentence = [
        shifts[(numbers == n) & (before > MASKED)] for n in set(numbers[before > MASKED])
    ]
    assert all(np.ptp(each) < 1e-4 for each in by_sentence) and shifts.min() < -1e-3 < -shifts.max()
    np.testing.assert_array_equal(plain(example, keys)[0].start, weighed(example, keys)[0].start)


def test_a_turn_reads_only_the_kept_tokens_and_padding_changes_nothing():
    scan = tiny()
    (logits, traces), example = scan(scan.example()), scan.example()
    assert example.shape.tokens > 48 and (traces["read"].sum(axis=1) == 24).all()
    padded, _ = scan(example, shape=Shape(200, 6, 32))
    np.testing.assert_allclose(padded.start[:5, :128], logits.start, atol=1e-4)


@pytest.mark.parametrize("hears_gold", [True, False])
def test_no_answer_depends_on_a_later_turn_or_on_its_own_gold(hears_gold):
    scan, changed = tiny(), [*TURNS[:2], turn("Red?", "April"), turn("Where?", "Reed"), TURNS[4]]
    first, second = (
        scan(scan.example(each, hears_gold=hears_gold))[0] for each in (TURNS, changed)
    )
    np.testing.assert_array_equal(first.start[:3], second.start[:3])
    assert not np.allclose(first.start[4], second.start[4])


@pytest.mark.parametrize(
    ("settings", "hears_gold", "depends"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"marks": False, "history_tokens": 0}, True, False),
        ({"marks": False, "history_tokens": 0, "feedback": "gold"}, True, True),
        ({"marks": False, "history_tokens": 0, "feedback": "predicted"}, True, False),
        ({"marks": False, "history_tokens": 0, "feedback": "gold", "memory": "none"}, True, False),
    ],
)
def test_when_a_gold_answer_reaches_the_next_turn(settings, hears_gold, depends):
    scan, changed = tiny(**settings), [turn("What?", "April"), *TURNS[1:]]
    first, second = (
        scan(scan.example(each, hears_gold=hears_gold))[0] for each in (TURNS, changed)
    )
    assert np.array_equal(first.start, second.start) != depends


@pytest.mark.parametrize(
    "decoding", [Decoding(40, 9.0, [Kind.UNKNOWN]), Decoding(2, 9.0), Decoding(40, -50.0)]
)
def test_it_hears_the_answer_that_the_user_gets(decoding):
    scan = tiny()
    own, _ = scan(example := scan.example(hears_gold=False, decoding=decoding))
    texts, said = {kind: kind.value for kind in KINDS if kind in decoding.kinds}, []
    for number, each in enumerate(TURNS):
        best = shortlist(jax.tree.map(lambda x: jnp.asarray(x[number]), own), decoding.max_tokens)  # noqa: B023
        choice = choose(jax.device_get(best), PASSAGE, example.offsets, texts)
        said.append(replace(each, answer=choice.answer(decoding.unknown_threshold)))
    np.testing.assert_allclose(scan(scan.example(said))[0].start, own.start, atol=1e-5)


def test_training_keeps_the_answer_and_prediction_is_not_told():
    scan = tiny()
    example = scan.example()

    def kept(keys):
        read = scan(example, keys)[1]["read"]
        return [row[each.evidence].all() for row, each in zip(read, example.exchanges, strict=True)]

    assert all(kept(jax.random.split(jax.random.key(0), 1))) and not all(kept(None))


def test_a_part_starts_with_the_history_that_the_scan_would_have():
    example = tiny().example()
    earlier = examples.history(())
    for each in example.exchanges[:4]:
        earlier = history.extended(earlier, examples.text(each.question, 32), each.heard())
    _, part = example.parts(4)
    jax.tree.map(np.testing.assert_array_equal, part.inputs(part.shape).earlier, earlier)


def test_the_prompt_is_the_end_of_the_conversation_with_the_whole_question():
    first, second, now = tiny().example().exchanges[:3]
    whole = [*first.question, *first.answer, *second.question, *second.answer, *now.question]
    for room in 0, len(now.question) + 2, 64:
        found = history.prompt(
            examples.history([first, second]), examples.text(now.question, 16), room
        )
        assert found.ids[found.mask].tolist() == whole[-max(room, len(now.question)) :]
        assert found.roles[:, 0].sum() == len(now.question)


def test_a_hidden_passage_keeps_its_answers():
    scan = tiny()
    other = "The fair was in May. It rained."
    both = [scan.example(), scan.example([turn("When?", "May", other)], other)]
    places = set()
    for seed in range(8):
        mixed = hidden(both[0], both, np.random.default_rng(seed))
        ids = mixed.inputs(mixed.shape).passage.ids
        assert len(mixed.documents) == 2
        for each in *mixed.earlier, *mixed.exchanges:
            assert not each.evidence or ids[each.evidence].tolist() == each.answer.tolist()
        places.add((mixed.exchanges[0].evidence.start, len(mixed.earlier)))
    assert len(places) > 2  # In both orders, and with a jump.


@pytest.mark.parametrize("rule", RULES)
def test_any_rule_has_a_carry_of_fixed_shape_and_the_only_loop_is_over_turns(rule):
    scan = Tiny(memory=rule, feedback="gold")
    inputs = scan.example().inputs(Shape(128, 5, 16))
    program = scan.run.trace(scan.weights, stacked(inputs), None).lower(lowering_platforms=("tpu",))
    assert program.as_text().count("stablehlo.while") == 1
    model = scan.definition.bind(scan.weights)
    carry = Carry(jax.eval_shape(model.begin, inputs.passage)[1], inputs.earlier)
    assert all(5 not in leaf.shape for leaf in jax.tree.leaves(carry))


STEERED = {"recall_into": "pointer", "history_tokens": 0, "marks": False, "distractors": 0}


def read_ahead(scan, identity, *, is_training=False, turns=TURNS):
    features = scan.type.featurise(Dataset("jsonl", (Conversation(0, PASSAGE, turns),)))
    model = scan.definition.bind(scan.weights)
    return scan.type.read_ahead(model, features, identity, is_training=is_training).conversations[0]


@pytest.mark.parametrize("is_training", [False, True])
def test_readings_made_ahead_give_the_same_logits_without_the_encoder(is_training):
    scan = tiny(**STEERED, memory="trail", feedback="predicted")
    keys = jax.random.split(jax.random.key(0), 1) if is_training else None
    ahead = read_ahead(scan, "these weights", is_training=is_training)
    broken = {name: each * np.nan for name, each in scan.weights.items() if ".blocks." in name}
    found, _ = scan.run(scan.weights | broken, stacked(ahead.inputs(Shape(128, 5, 16))), keys)
    np.testing.assert_allclose(found.start[0], scan(scan.example(), keys)[0].start, atol=1e-2)


def test_readings_are_made_again_only_for_other_weights_questions_or_positions(empty_cache):
    def is_made(*arguments, positions=None, **options):
        before = set(empty_cache.rglob("*.npy"))
        read_ahead(tiny(**STEERED, positions=positions), *arguments, **options)
        return set(empty_cache.rglob("*.npy")) != before

    assert is_made("first") and not is_made("first")
    assert is_made("second") and is_made("first", turns=TURNS[::-1])
    assert is_made("first", positions=20)


def test_a_steered_reader_is_refused_any_other_history():
    with pytest.raises(UserError, match=r"set model\.history_tokens=0"):
        Tiny(recall_into="pointer")


@pytest.mark.parametrize("key", ["dropout", "tuning_rate", "router_weight"])
def test_a_steered_reader_is_refused_a_setting_that_it_would_ignore(key):
    with pytest.raises(UserError, match=f"model.{key} has no effect"):
        Tiny(**STEERED, **{key: 0.3})


@given(st.lists(st.sampled_from([MASKED, 0.0, 1.0, 2.0]), min_size=6, max_size=6))
def test_the_best_places_in_order(scores):
    places, mask = jax.jit(best_in_order, static_argnums=1)(jnp.array(scores), 4)
    best = np.argsort(-np.array(scores), kind="stable")[:4]
    assert places[mask].tolist() == sorted(place for place in best if scores[place] > MASKED)


@given(st.lists(st.integers(1, 100), min_size=1, max_size=8))
def test_sentences_cover_the_passage_within_their_bounds(sizes):
    text = "".join("a " * (size - 1) + ". " for size in sizes)
    offsets = 2 * np.arange(sum(sizes))[:, None] + [0, 1]
    lengths = sentences.sentence_lengths(text, offsets)
    assert lengths.sum() == sum(sizes) and lengths.max() <= sentences.LONGEST
    assert (lengths[:-1] >= sentences.SHORTEST).all()


def test_more_tokens_than_the_encoder_reads_are_refused():
    with pytest.raises(UserError, match=r"model\.kept_tokens is 40, but .* has room for 31"):
        Tiny(kept_tokens=40)
