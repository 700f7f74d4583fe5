"""The BERT reader in a dialog: its own answers are the history of each later question."""

import logging
from functools import reduce
from operator import itemgetter
from typing import NamedTuple

import jax

from grmr_jax import limits
from grmr_jax.data.conversations import Answer, Conversation, Kind, ScoredAnswer, Turn
from grmr_jax.data.records import require_text
from grmr_jax.dialogs.responder import Responder
from grmr_jax.dialogs.saved import Contents
from grmr_jax.dialogs.seat import Seat
from grmr_jax.inference.decoding import Choice, Pointed, point
from grmr_jax.readers.bert.model import Bert, Inputs
from grmr_jax.readers.bert.recipe import BertRecipe
from grmr_jax.readers.bert.windows import Transcript, Window
from grmr_jax.runs.trained import Trained

log = logging.getLogger(__name__)


class State(NamedTuple):
    transcript: Transcript
    turns: tuple[Turn, ...] = ()

    def after(self, turn: Turn) -> "State":
        assert turn.answer
        transcript = self.transcript.fork()
        transcript.record(turn, turn.answer)
        return State(transcript, (*self.turns, turn))


class BertResponder(Responder[State]):
    def __init__(self, trained: Trained, recipe: BertRecipe) -> None:
        super().__init__(trained)
        self._recipe, self._read = recipe, Seat(trained).compiled(self._pointing_read)

    def start(self, passage: str) -> State:
        return State(self._recipe.transcript(Conversation("", passage, ())))

    def ask(self, state: State, question: str, alternatives: int) -> tuple[State, ScoredAnswer]:
        transcript = state.transcript.fork()
        windows = transcript.windows(Turn("", question))
        if transcript.cuts["Questions", "model.question_tokens"]:
            log.warning("The question is cut to %d word pieces.", transcript.config.question_tokens)
        # All windows get the shape of the first, which is the longest.
        shape = windows[0].shape.coarse()
        shape = shape._replace(tokens=min(shape.tokens, transcript.config.window))
        pointed = [self._read(window.inputs(shape)) for window in windows]
        choice = reduce(Choice.merged, map(self._window_choice, pointed, windows))
        answer = choice.answer(self._threshold, alternatives)
        said = Answer(answer.text, answer.kind, answer.start, answer.end)
        return state.after(Turn("", question, said)), answer

    def store(self, state: State) -> Contents:
        return Contents(state.transcript.conversation.passage, list(state.turns), {})

    def restore(self, contents: Contents) -> State:
        for turn in contents.turns:
            require_text(turn.question, "A question in it", limits.PASSAGE)
            if not (turn.answer and _is_given(turn.answer, contents.passage)):
                raise ValueError("one of its turns has no answer from its passage")
        return reduce(State.after, contents.turns, self.start(contents.passage))

    def _pointing_read(self, model: Bert, window: Inputs) -> Pointed:
        logits = jax.tree.map(itemgetter(0), model.read(window, None))
        return point(logits, self._model.max_tokens)

    def _window_choice(self, pointed: Pointed, window: Window) -> Choice:
        return self._choice(pointed, window.passage, window.offsets)


def _is_given(answer: Answer, passage: str) -> bool:
    """Whether a reader could have said it."""
    if answer.kind is not Kind.SPAN:
        return (answer.start, answer.end, answer.text) == (None, None, answer.kind.value)
    start, end = answer.start or 0, answer.end or 0
    return 0 <= start < end <= len(passage) and passage[start:end] == answer.text
