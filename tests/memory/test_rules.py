"""The rules that ship, the check that they pass, and rules that must fail it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from grmr_jax.errors import UserError
from grmr_jax.layers.attention import MASKED
from grmr_jax.memory import Encoded, Logits, MemoryRule, RuleError, check_rule
from grmr_jax.memory.delta import Delta
from grmr_jax.memory.feedback import WithFeedback, gold_logits
from grmr_jax.memory.rule import keyed
from grmr_jax.memory.rules import RULES, find_rule
from grmr_jax.memory.slots import Slots


class Sound(MemoryRule):
    def __init__(self, width, *, rngs):
        self.scale = nnx.Param(jnp.ones(width))

    def start(self, encoded):
        return jnp.zeros_like(encoded.summary)

    def read(self, memory, encoded, question):
        return encoded.states + memory

    def write(self, memory, passage, question):
        return memory / 2 + self.scale[...] * passage.summary

    def query(self, memory):
        return memory


def write_with(change):
    def write(self, memory, passage, question):
        return change(Sound.write(self, memory, passage, question), passage, question)

    return {"write": write}


def remembering(memory, passage, question, seen=[]):  # noqa: B006
    seen.append(1)
    return memory + len(seen)


def with_attribute(value):
    def init(self, width, *, rngs):
        Sound.__init__(self, width, rngs=rngs)
        self.extra = value(rngs)

    return {"__init__": init}


BROKEN = {
    "changes the memory's form": write_with(lambda m, p, q: jnp.stack([m, m])),
    "`read` gives": {"read": lambda self, memory, encoded, question: memory},
    "keeps state outside": write_with(remembering),
    "jnp.where in place of `if`": write_with(lambda m, p, q: m if m.sum() > 0 else -m),
    "batch differs": write_with(lambda m, p, q: m + isinstance(m, jax.core.Tracer)),
    "passage's padding": write_with(lambda m, p, q: m + p.states.mean(axis=0)),
    "question's padding": write_with(lambda m, p, q: m + q.states[-1]),
    "gradient of scale, .* is not finite": write_with(lambda m, p, q: m / q.mask.sum()),
    "of the question is not": {"read": lambda self, m, p, q: p.states * jnp.linalg.norm(q.summary)},
    "indexes with a mask": write_with(lambda m, p, q: m + p.states[p.mask].sum(axis=0)),
    "dict from names": {"traces": lambda self, memory: {"note": "hi"}},
    "No gradient reaches extra": with_attribute(lambda rngs: nnx.Param(jnp.ones(2))),
    "no nnx.Param": with_attribute(lambda rngs: nnx.Dropout(0.1, rngs=rngs)),
}


@pytest.mark.parametrize("name", RULES)
def test_a_shipped_rule_keeps_the_contract(name):
    check_rule(find_rule(name, {}))


def test_feedback_keeps_the_contract():
    check_rule(lambda width, rngs: WithFeedback(Sound(width, rngs=rngs), width, rngs=rngs))


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_rule_is_told_what_to_mend(message):
    with pytest.raises(RuleError, match=message):
        check_rule(type("Broken", (Sound,), BROKEN[message]))


def encoded(seed, tokens=5):
    states = jax.random.normal(jax.random.key(seed), (tokens, 8))
    return Encoded(states, states.mean(axis=0), jnp.ones(tokens, bool))


def test_slots_hold_the_latest_turns():
    rule = Slots(8, slots=2, rngs=nnx.Rngs(0))
    memory = rule.start(encoded(0))
    for turn in 1, 2, 3:
        memory = rule.write(memory, encoded(turn), encoded(9))
    np.testing.assert_array_equal(memory.slots.passage, [encoded(3).states, encoded(2).states])
    assert memory.weights.sum() == pytest.approx(1)


def test_an_open_delta_gate_replaces_what_a_key_held():
    rule, turn = Delta(8, rngs=nnx.Rngs(0)), (encoded(1), encoded(2))
    rule.gates.bias[...] = jnp.full(2, 30.0)
    once = rule.write(rule.start(encoded(0)), *turn)
    np.testing.assert_allclose(rule.write(once, *turn).passage, once.passage, atol=1e-5)
    assert np.abs(once.passage).max() > 0.01


@pytest.mark.parametrize(
    ("answer", "span", "kinds"),
    [
        ([5, 7], [0, 1, 1, 1, 0], [0, 0, 0]),
        ([2, 2], [0] * 5, [0, 1, 0]),
        ([0, 0], [1, 0, 0, 0, 0], [0] * 3),
    ],
)
def test_feedback_marks_the_gold_answer_or_else_its_own(answer, span, kinds):
    rule = WithFeedback(Sound(8, rngs=None), 8, rngs=nnx.Rngs(0))
    own = Logits(*[jnp.array([40, 0, 0, 0, MASKED])] * 2, jnp.zeros(3))
    heard = rule.observe(rule.start(encoded(0)), gold_logits(own, jnp.array(answer)))
    np.testing.assert_allclose([*heard.span, *heard.kinds], span + kinds, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("slots", {"slot": 2}, "Its settings are: slots"),
        ("slots", {"slots": 0}, r"memory_settings\.slots is 0"),
        ("absent:Rule", {}, "cannot import"),
        ("json:JSONDecoder", {}, "no subclass"),
    ],
)
def test_a_rule_or_setting_that_is_not_there(name, settings, message):
    with pytest.raises(UserError, match=message):
        find_rule(name, settings)


class Dropping(Sound):
    def read(self, memory, encoded, question, key):
        return encoded.states + (memory if key is None else jax.random.normal(key, memory.shape))

    def write(self, memory, passage, question, *, key):
        noise = 0 if key is None else jax.random.normal(key, memory.shape)
        return Sound.write(self, memory, passage, question) + noise


def test_a_rule_that_asks_for_keys_gets_one_for_each_method():
    check_rule(Dropping)
    rule = WithFeedback(Dropping(4, rngs=None), 4, rngs=nnx.Rngs(0))
    text = Encoded(jnp.zeros((1, 4)), jnp.zeros(4), jnp.ones(1, bool))

    def draws(key):
        known = rule.start(text), text, text
        return keyed(rule.read, key)(*known)[0], keyed(rule.write, key)(*known).inner

    read, written = draws(jax.random.key(0))
    assert read.all() and written.all() and (read != written).all() and not np.any(draws(None))


def test_the_trail_tells_a_token_how_near_the_answer_was():
    rule = find_rule("trail", {})(4, rngs=nnx.Rngs(0))
    text = Encoded(jnp.zeros((400, 4)), jnp.zeros(4), jnp.ones(400, bool))
    start = jnp.full(400, MASKED).at[200].set(0)
    memory = rule.observe(rule.start(text), Logits(start, start, jnp.zeros(3)))
    read = np.asarray(rule.read(memory, text, text))
    changes = np.flatnonzero(np.diff(read, axis=0).any(axis=1)) + 1 - 200
    assert changes.tolist() == [-128, -32, -8, -2, 0, 2, 8, 32, 128]
