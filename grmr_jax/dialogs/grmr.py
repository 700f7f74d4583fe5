"""GRMR in a dialog: the passage is encoded once, and only the memory goes from turn to turn."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from grmr_jax.data.conversations import ScoredAnswer
from grmr_jax.data.plan import Shape
from grmr_jax.dialogs.responder import Responder
from grmr_jax.dialogs.saved import Contents
from grmr_jax.dialogs.seat import Seat
from grmr_jax.inference.decoding import Pointed, point
from grmr_jax.layers.lone_lstm import DIRECTIONS, MAX_HIDDEN
from grmr_jax.layers.trees import filled, forms, named_arrays
from grmr_jax.memory.rule import Encoded
from grmr_jax.readers.grmr.inputs import Passage, Pieces, Question
from grmr_jax.readers.grmr.model import Grmr, birnn_part
from grmr_jax.readers.grmr.recipe import GrmrRecipe
from grmr_jax.runs.trained import Trained
from grmr_jax.text.tokens import Tokens

# Both devices of a pair compute all of the self-attention, which in longer passages costs more
# than they save.
MAX_PAIRED_TOKENS = 1024


class Steps(NamedTuple):
    seat: Seat
    begin: Callable[..., tuple[Encoded, Any]]
    turn: Callable[..., tuple[Any, Pointed]]


class State(NamedTuple):
    steps: Steps
    text: str
    tokens: Tokens
    passage: Passage
    encoded: Encoded
    memory: Any


class GrmrResponder(Responder[State]):
    def __init__(self, trained: Trained, recipe: GrmrRecipe) -> None:
        super().__init__(trained)
        self._featuriser, self._aligner = recipe.featuriser, recipe.aligner
        trained.check_features(recipe.spec(self._featuriser.spec))
        self._long = self._short = self._steps(Seat(trained))
        if _gains_from_a_pair(trained):
            self._short = self._steps(Seat(trained, _by_direction(trained.weights)))

    def start(self, passage: str) -> State:
        return self._start(passage, length=None)

    def ask(self, state: State, question: str, alternatives: int) -> tuple[State, ScoredAnswer]:
        [tokens] = self._featuriser.tokenizer.questions([question])
        needed, pieces = self._pieces(question, tokens)
        shape = Shape(1, 1, needed).coarse()._replace(tokens=len(state.passage.mask))
        asked = self._featuriser.question(tokens, state.tokens, shape)
        asked = asked._replace(pieces=pieces(shape.question_tokens))
        memory, pointed = state.steps.turn(state.passage, state.encoded, state.memory, asked)
        choice = self._choice(pointed, state.text, state.tokens.offsets)
        return state._replace(memory=memory), choice.answer(self._threshold, alternatives)

    def store(self, state: State) -> Contents:
        arrays = {"offsets": state.tokens.offsets, "length": np.int32(len(state.passage.mask))}
        return Contents(state.text, [], arrays | named_arrays(state.memory))

    def restore(self, contents: Contents) -> State:
        arrays = dict(contents.arrays)
        offsets, length = arrays.pop("offsets"), int(arrays.pop("length"))
        state = self._start(contents.passage, length)
        if not np.array_equal(offsets, state.tokens.offsets):
            raise ValueError("spaCy cut its passage into other tokens than it does now")
        if forms(arrays) != forms(named_arrays(state.memory)):
            raise ValueError("its arrays are not this model's memory")
        memory = filled(state.memory, "memory", arrays)
        return state._replace(memory=state.steps.seat.placed(memory))

    def _steps(self, seat: Seat) -> Steps:
        return Steps(seat, seat.compiled(Grmr.begin), seat.compiled(self._pointing_turn))

    def _start(self, text: str, length: int | None) -> State:
        [tokens] = self._featuriser.tokenizer.passages([text])
        needed, pieces = self._pieces(text, tokens)
        usual = Shape(needed, 1, 1).coarse().tokens
        if not needed <= (length := usual if length is None else length) <= 2 * usual:
            raise ValueError("its length doesn't fit its passage")
        steps = self._short if length <= MAX_PAIRED_TOKENS else self._long
        passage = steps.seat.placed(self._featuriser.passage(tokens, length))
        begun = steps.begin(passage._replace(pieces=pieces(length)))
        return State(steps, text, tokens, passage, *begun)

    def _pieces(self, text: str, tokens: Tokens) -> tuple[int, Callable[[int], Pieces | None]]:
        """The least length that a text needs, and what pads its pieces for the encoder."""
        if self._aligner is None:
            return len(tokens.words), lambda length: None
        aligned = self._aligner.align(text, tokens.offsets)
        return self._aligner.length(aligned), partial(self._aligner.inputs, aligned)

    def _pointing_turn(
        self, model: Grmr, passage: Passage, encoded: Encoded, memory: Any, question: Question
    ) -> tuple[Any, Pointed]:
        memory, (logits, _traces) = model.ask(passage, encoded, memory, question)
        return memory, point(logits, self._model.max_tokens)


def _gains_from_a_pair(trained: Trained) -> bool:
    """On a CPU most of a turn is token loops, whose two directions can have a core each."""
    config = trained.config.model
    assert config.reader == "grmr"
    has_pair = trained.model.devices.platform == "cpu" and jax.local_device_count() > 1
    return has_pair and config.cell == "lstm" and config.hidden <= MAX_HIDDEN and not config.encoder


def _by_direction(weights: Iterable[str]) -> dict[str, jax.P]:
    return {
        name: jax.P(None, DIRECTIONS) if part == "kernels" else jax.P(DIRECTIONS)
        for name in weights
        if (part := birnn_part(name))
    }
