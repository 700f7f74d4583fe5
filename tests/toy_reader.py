"""A whole reader that only the tests know: it points with letters, and remembers the questions."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from grmr_jax.data.conversations import Conversation, Kind, Turn
from grmr_jax.data.plan import Shape
from grmr_jax.layers.attention import Pool
from grmr_jax.layers.pointer import Pointer
from grmr_jax.layers.shortlist import shortlist
from grmr_jax.layers.trees import named_arrays
from grmr_jax.readers.config import ModelConfig, Spec
from grmr_jax.readers.contract import Features, ReaderType
from grmr_jax.readers.dialog import Contents, Reading, Responder
from grmr_jax.readers.examples import Targets, pad, stack
from grmr_jax.readers.graphs import Graph, Graphs
from grmr_jax.readers.registry import register
from grmr_jax.readers.turns import scan_turns
from grmr_jax.text.spans import gold_span

LETTERS = 128


class ToyConfig(ModelConfig):
    reader: Literal["toy"] = "toy"
    width: int = 4


class Inputs(NamedTuple):
    letters: np.ndarray
    questions: np.ndarray  # The count of each letter, at each turn.


def letters_of(text):
    return np.array([1 + ord(each) % (LETTERS - 1) for each in text], np.int32)


def counts_of(question):
    return np.bincount(letters_of(question), minlength=LETTERS).astype(np.float32)


@dataclass(frozen=True)
class ToyExample:
    granularity, has_many_shapes = Shape(16, 1, 1), True

    passage: str
    turns: tuple[Turn, ...]

    @property
    def offsets(self):
        return np.arange(len(self.passage))[:, None] + [0, 1]

    @property
    def shape(self):
        return Shape(len(self.passage), len(self.turns), 1)

    @property
    def targets(self):
        def of(answer):
            is_span = answer.kind is Kind.SPAN
            return Targets.of(
                answer, gold_span(self.passage, self.offsets, answer) if is_span else None
            )

        return np.array([of(turn.answer) if turn.answer else Targets() for turn in self.turns])

    def inputs(self, shape):
        questions = np.stack([counts_of(turn.question) for turn in self.turns])
        return Inputs(pad(letters_of(self.passage), shape.tokens), pad(questions, shape.turns))


class Toy(nnx.Module):
    def __init__(self, width, rngs):
        self.width = width
        self.letters = nnx.Param(jax.random.normal(rngs.params(), (LETTERS, width)))
        self.pool = Pool(width, rngs=rngs)
        self.answer = Pointer(width, dialog_acts=False, rngs=rngs)

    def __call__(self, batch, keys=None):
        def converse(letters, questions):
            live = jnp.ones(len(questions), bool)
            turn = partial(self.turn, letters)
            return scan_turns(turn, jnp.zeros(self.width), (questions,), live, "turn")

        return jax.vmap(converse)(*batch), {}

    def turn(self, letters, memory, question):
        memory = memory / 2 + jnp.tanh(question @ self.letters[...])
        states, mask = self.letters[...][letters], letters > 0
        summary = self.pool(states, mask)
        return memory, self.answer(states, summary, mask, pointing=memory, query=memory)


class ToyResponder(Responder):
    def __init__(self, width, compile, max_tokens):
        def turn(model, *inputs):
            memory, logits = model.turn(*inputs)
            return memory, shortlist(logits, max_tokens)

        self._width, self._turn = width, compile(turn)

    def start(self, passage):
        return Contents(passage, [], {"memory": np.zeros(self._width, np.float32)})

    def read(self, state, question):
        inputs = letters_of(state.passage), state.arrays["memory"], counts_of(question)
        memory, best = self._turn(*inputs)
        offsets = ToyExample(state.passage, ()).offsets
        return state._replace(arrays={"memory": memory}), [Reading(best, offsets)]

    def store(self, state):
        return state

    def restore(self, contents):
        return contents


@register
class ToyType(ReaderType):
    CONFIG = ToyConfig

    def featurise(self, dataset):
        return Features(dataset, Spec(), dataset.with_turns(), max_answer_tokens=12)

    def examples(self, features):
        conversations: list[Conversation] = [c for part in features for c in part.conversations]
        return [ToyExample(each.passage, each.turns) for each in conversations]

    def build(self, spec, *, dialog_acts, dtype, platform, rngs):
        return Toy(self.config.width, rngs)

    def responder(self, compile, decoding):
        return ToyResponder(self.config.width, compile, decoding.max_tokens)

    def graphs(self, model, features, decoding):
        batch, _ = stack(self.examples([features]))
        graph = Graph(lambda given: named_arrays(model(Inputs(**given))[0], ""), batch._asdict())
        return Graphs({"all": graph}, batch, lambda calls: calls["all"](batch._asdict()))
