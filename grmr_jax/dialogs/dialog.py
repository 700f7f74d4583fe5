"""A conversation with a trained model, one question at a time."""

import copy
import threading
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import reduce
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import jax

from grmr_jax import limits
from grmr_jax.data import jsonl
from grmr_jax.data.conversations import Answer, Conversation, ScoredAnswer, Turn
from grmr_jax.data.documents import Part, in_its_document
from grmr_jax.data.records import require_text
from grmr_jax.dialogs import saved
from grmr_jax.errors import UserError
from grmr_jax.inference.decoding import Choice, choose
from grmr_jax.layers.shortlist import CANDIDATES
from grmr_jax.locations import locate
from grmr_jax.modes import usual_modes

if TYPE_CHECKING:
    from grmr_jax.dialogs.reader import Reader


class _Moment(NamedTuple):
    state: Any
    turns: tuple[Turn, ...]
    before: Any = None  # The state before the last turn, from which a correction goes on.


class Dialog:
    """A conversation about a passage or some documents. Dialogs share nothing that changes."""

    def __init__(
        self,
        reader: "Reader",
        passage: str,
        parts: Sequence[Part],
        state: Any,
        turns: Sequence[Turn] = (),
    ) -> None:
        self.reader, self.passage, self._parts = reader, passage, parts
        self._now, self._lock = _Moment(state, tuple(turns)), threading.Lock()

    @property
    def documents(self) -> dict[str, str]:
        """By their names. It is empty in a dialog about a single passage."""
        return {name: self.passage[start:end] for name, start, end in self._parts}

    @usual_modes()
    def ask(self, question: str, *, alternatives: int = 0) -> ScoredAnswer:
        """The best answer, and in its `alternatives` up to that many of the next best."""
        require_text(question, "The question")
        require_count(alternatives)
        responder, trained = self.reader.responder, self.reader.trained
        texts = trained.model.kind_texts("jsonl")
        with self._lock:
            before, turns, _ = self._now
            state, readings = responder.read(before, question)
            choices = (
                choose(jax.device_get(best), self.passage, at, texts) for best, at in readings
            )
            answer = reduce(Choice.merged, choices).answer(trained.unknown_threshold, alternatives)
            turn = Turn("", question, Answer(answer.text, answer.kind, answer.start, answer.end))
            self._now = _Moment(responder.hear(state, turn), (*turns, turn), before)
        return in_its_document(answer, self._parts)

    @usual_modes()
    def correct(self, text: str) -> ScoredAnswer:
        """Put this answer in the last one's place, for all later questions to build on."""
        require_text(text, "The correction", limits.ANSWER)
        if not text.strip():
            raise UserError("The correction is blank. Give the right answer, or say unknown.")
        with self._lock:
            _, turns, before = self._now
            if before is None:
                raise UserError("There is no answer to correct. Ask a question first.")
            answer = jsonl.typed_answer(text, Conversation("", self.passage, turns))
            turn = replace(turns[-1], answer=answer)
            self._now = _Moment(
                self.reader.responder.told(before, turn), (*turns[:-1], turn), before
            )
        return in_its_document(ScoredAnswer(**asdict(answer), score=1.0), self._parts)

    def record(self) -> dict[str, object]:
        """The passage, the questions and their answers, as a record of training data."""
        return jsonl.as_record(Conversation("", self.passage, self._now.turns))

    def fork(self) -> "Dialog":
        """A dialog that goes on from here by itself. No state is copied."""
        forked = copy.copy(self)
        forked._lock = threading.Lock()  # noqa: SLF001
        return forked

    def save(self, path: str | PathLike[str]) -> None:
        contents = self.reader.responder.store(self._now.state)
        saved.write(locate(path), contents, self._parts, self.reader.trained.fingerprint)


def require_count(alternatives: int) -> None:
    if alternatives not in range(CANDIDATES + 1):
        raise UserError(f"alternatives is {alternatives!r}. Give a number from 0 to {CANDIDATES}.")
