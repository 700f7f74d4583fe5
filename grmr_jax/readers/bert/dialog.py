"""The BERT reader in a dialog: its own answers are the history of each later question."""

import logging
from collections.abc import Callable
from functools import reduce
from operator import itemgetter
from typing import NamedTuple

import jax

from grmr_jax import limits
from grmr_jax.data.conversations import Answer, Conversation, Kind, Turn
from grmr_jax.data.records import require_text
from grmr_jax.layers.shortlist import Shortlist, shortlist
from grmr_jax.readers.bert.model import Bert, Inputs
from grmr_jax.readers.bert.windows import Transcript
from grmr_jax.readers.dialog import Compile, Contents, Reading, Responder

log = logging.getLogger(__name__)


class State(NamedTuple):
    transcript: Transcript
    turns: tuple[Turn, ...] = ()


class BertResponder(Responder[State]):
    def __init__(
        self, transcribe: Callable[[Conversation], Transcript], compile: Compile, max_tokens: int
    ) -> None:
        def read(model: Bert, window: Inputs) -> Shortlist:
            return shortlist(jax.tree.map(itemgetter(0), model.read(window, None)), max_tokens)

        self._transcribe, self._read = transcribe, compile(read)

    def start(self, passage: str) -> State:
        return State(self._transcribe(Conversation("", passage, ())))

    def read(self, state: State, question: str) -> tuple[State, list[Reading]]:
        transcript = state.transcript.fork()
        windows = transcript.windows(Turn("", question))
        if transcript.cuts["Questions", "model.question_tokens"]:
            log.warning("The question is cut to %d word pieces.", transcript.config.question_tokens)
        # All windows get the shape of the first, which is the longest.
        shape = windows[0].shape.coarse()
        shape = shape._replace(tokens=min(shape.tokens, transcript.config.window))
        return state, [Reading(self._read(each.inputs(shape)), each.offsets) for each in windows]

    def hear(self, state: State, turn: Turn) -> State:
        assert turn.answer
        transcript = state.transcript.fork()
        transcript.record(turn, turn.answer)
        return State(transcript, (*state.turns, turn))

    def told(self, state: State, turn: Turn) -> State:
        return self.hear(state, turn)

    def store(self, state: State) -> Contents:
        return Contents(state.transcript.conversation.passage, list(state.turns), {})

    def restore(self, contents: Contents) -> State:
        for turn in contents.turns:
            require_text(turn.question, "A question in it", limits.PASSAGE)
            if not (turn.answer and _is_given(turn.answer, contents.passage)):
                raise ValueError("one of its turns has no answer from its passage")
        return reduce(self.hear, contents.turns, self.start(contents.passage))


def _is_given(answer: Answer, passage: str) -> bool:
    """Whether a reader could have said it, or a user in a correction."""
    if answer.kind is not Kind.SPAN:
        return (answer.start, answer.end, answer.text) == (None, None, answer.kind.value)
    if (answer.start, answer.end) == (None, None):
        return 0 < len(answer.text) <= limits.ANSWER.most
    start, end = answer.start or 0, answer.end or 0
    return 0 <= start < end <= len(passage) and passage[start:end] == answer.text
