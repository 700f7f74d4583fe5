"""The scan reader in a dialog: each question is one step of the scan."""

import logging
from typing import Any, NamedTuple

import jax
import numpy as np

from grmr_jax.data.conversations import Turn
from grmr_jax.data.plan import Shape
from grmr_jax.layers.shortlist import Decoding, Shortlist, shortlist
from grmr_jax.layers.trees import filled, forms, named_arrays
from grmr_jax.readers.dialog import Compile, Contents, Reading, Responder
from grmr_jax.readers.scan import examples
from grmr_jax.readers.scan.config import ScanConfig
from grmr_jax.readers.scan.examples import Document, Exchange, ScanExample
from grmr_jax.readers.scan.inputs import QUESTION_PIECES, History, Passage, Question
from grmr_jax.readers.scan.model import Carry, Indexed, ScanReader
from grmr_jax.text.pieces import PieceTokenizer

log = logging.getLogger(__name__)


class State(NamedTuple):
    document: Document
    indexed: Indexed
    carry: Carry


class ScanResponder(Responder[State]):
    def __init__(
        self, tokenizer: PieceTokenizer, config: ScanConfig, compile: Compile, decoding: Decoding
    ) -> None:
        def begin(model: ScanReader, passage: Passage, earlier: History) -> tuple[Indexed, Carry]:
            indexed, memory = model.begin(passage)
            return indexed, Carry(memory, earlier)

        def ask(
            model: ScanReader, indexed: Indexed, carry: Carry, question: Question
        ) -> tuple[Carry, Shortlist]:
            carry, (logits, _) = model.turn(indexed, examples.choosing(decoding), carry, question)
            return carry, shortlist(logits, decoding.max_tokens)

        self._tokenizer, self._config = tokenizer, config
        self._begin, self._ask = compile(begin), compile(ask)

    def start(self, passage: str) -> State:
        document = Document.of(passage, *self._tokenizer.passages([passage]))
        tokens = max(document.size, ScanExample.granularity.tokens)
        padded = examples.passage([document], Shape(tokens, 1, 1).coarse().tokens)
        return State(document, *self._begin(padded, examples.history(())))

    def read(self, state: State, question: str) -> tuple[State, list[Reading]]:
        if len(self._tokenizer.phrase(question)) > (most := self._config.question_tokens):
            log.warning("The question is cut to %d word pieces.", most)
        after, best = self._turn(state, Turn("", question))
        return after, [Reading(best, state.document.pieces.offsets)]

    def told(self, state: State, turn: Turn) -> State:
        return self._turn(state, turn)[0]

    def store(self, state: State) -> Contents:
        return Contents(state.document.text, [], named_arrays(state.carry, "carry"))

    def restore(self, contents: Contents) -> State:
        state = self.start(contents.passage)
        if forms(contents.arrays) != forms(named_arrays(state.carry, "carry")):
            raise ValueError("its arrays are not this model's memory")
        carry: Any = filled(state.carry, "carry", contents.arrays)
        if not np.isin(carry.history.answers.span, range(state.document.size + 1)).all():
            raise ValueError("one of its turns has no answer from its passage")
        devices = jax.tree.map(lambda leaf: leaf.sharding, state.carry)
        return state._replace(carry=jax.device_put(carry, devices))

    def _turn(self, state: State, turn: Turn) -> tuple[State, Shortlist]:
        most, free = self._config.question_tokens, self._config.history_tokens
        exchange = Exchange.of(turn, state.document, self._tokenizer, most)
        # Padding costs nothing as far as the history would reach.
        usual = max(free, QUESTION_PIECES)
        pieces = usual if len(exchange.question) <= usual else most
        question = exchange.inputs(pieces, hears_given=turn.answer is not None)
        carry, best = self._ask(state.indexed, state.carry, question)
        return state._replace(carry=carry), best
