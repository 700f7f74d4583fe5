"""GRMR in a dialog: the passage is encoded once, and only the memory goes from turn to turn."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from grmr_jax.data.conversations import Turn
from grmr_jax.data.plan import Shape
from grmr_jax.layers.shortlist import Shortlist, shortlist
from grmr_jax.layers.trees import filled, forms, named_arrays
from grmr_jax.memory.rule import Encoded
from grmr_jax.readers.dialog import Compile, Contents, Reading, Responder
from grmr_jax.readers.examples import Targets
from grmr_jax.readers.grmr.context import Aligner
from grmr_jax.readers.grmr.featuriser import Featuriser
from grmr_jax.readers.grmr.inputs import EncoderWindows, Passage
from grmr_jax.readers.grmr.model import Grmr
from grmr_jax.text.spans import evidence_span
from grmr_jax.text.tokens import Tokens


class State(NamedTuple):
    text: str
    tokens: Tokens
    passage: Passage
    encoded: Encoded
    memory: Any


class GrmrResponder(Responder[State]):
    def __init__(
        self,
        featuriser: Featuriser,
        aligner: Aligner | None,
        compile: Compile,
        max_tokens: int,
        *,
        hears: bool,
    ) -> None:
        def begin(model: Grmr, passage: Passage) -> tuple[Passage, Encoded, Any]:
            """The passage is given back so that it stays on the device."""
            return passage._replace(pieces=None), *model.begin(passage)

        def ask(model: Grmr, *inputs: Any) -> tuple[Any, Shortlist]:
            memory, (logits, _traces) = model.ask(*inputs)
            return memory, shortlist(logits, max_tokens)

        self._featuriser, self._aligner, self._hears = featuriser, aligner, hears
        self._begin, self._ask = compile(begin), compile(ask)

    def start(self, passage: str) -> State:
        return self._start(passage, length=None)

    def read(self, state: State, question: str) -> tuple[State, list[Reading]]:
        return self._turn(state, question, None)

    def told(self, state: State, turn: Turn) -> State:
        """Only a model with feedback knows of answers at all."""
        assert turn.answer
        span = evidence_span(state.text, state.tokens.offsets, turn.answer)
        given = np.array(Targets.of(turn.answer, span)[:2], np.int32) + 1
        return self._turn(state, turn.question, given if self._hears else None)[0]

    def _turn(self, state: State, question: str, answer: Any) -> tuple[State, list[Reading]]:
        [tokens] = self._featuriser.tokenizer.questions([question])
        needed, pieces = self._pieces(question, tokens)
        shape = Shape(1, 1, needed).coarse()._replace(tokens=len(state.passage.mask))
        asked = self._featuriser.question(tokens, state.tokens, shape)
        asked = asked._replace(pieces=pieces(shape.question_tokens), answer=answer)
        memory, best = self._ask(state.passage, state.encoded, state.memory, asked)
        return state._replace(memory=memory), [Reading(best, state.tokens.offsets)]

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
        devices = jax.tree.map(lambda leaf: leaf.sharding, state.memory)
        return state._replace(memory=jax.device_put(memory, devices))

    def _start(self, text: str, length: int | None) -> State:
        [tokens] = self._featuriser.tokenizer.passages([text])
        needed, pieces = self._pieces(text, tokens)
        usual = Shape(needed, 1, 1).coarse().tokens
        if not needed <= (length := usual if length is None else length) <= 2 * usual:
            raise ValueError("its length doesn't fit its passage")
        passage = self._featuriser.passage(tokens, length)._replace(pieces=pieces(length))
        return State(text, tokens, *self._begin(passage))

    def _pieces(
        self, text: str, tokens: Tokens
    ) -> tuple[int, Callable[[int], EncoderWindows | None]]:
        """The least length that a text needs, and what pads its pieces for the encoder."""
        if self._aligner is None:
            return len(tokens.words), lambda length: None
        aligned = self._aligner.align(text, tokens.offsets)
        return self._aligner.length(aligned), partial(self._aligner.inputs, aligned)
