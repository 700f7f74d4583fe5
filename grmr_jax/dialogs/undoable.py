"""A dialog whose turns can be taken back, as the chat and the server need."""

from collections import deque
from typing import NamedTuple

from grmr_jax.data.conversations import ScoredAnswer
from grmr_jax.dialogs.dialog import Dialog
from grmr_jax.errors import UserError

KEPT = 8  # States to go back to. Each may take megabytes, so earlier ones are computed again.


class Step(NamedTuple):
    question: str
    answer: ScoredAnswer  # The model's own.
    correction: str | None = None


class Undoable:
    def __init__(self, dialog: Dialog) -> None:
        self.dialog, self.steps = dialog, list[Step]()
        self._first, self._earlier = dialog.fork(), deque[Dialog](maxlen=KEPT)

    @property
    def last(self) -> Step:
        if not self.steps:
            raise UserError("No question has been asked yet.")
        return self.steps[-1]

    def ask(self, question: str, alternatives: int) -> ScoredAnswer:
        before = self.dialog.fork()
        answer = self.dialog.ask(question, alternatives=alternatives)
        self.steps.append(Step(question, answer))
        self._earlier.append(before)
        return answer

    def correct(self, text: str) -> ScoredAnswer:
        corrected = self.last._replace(correction=text)
        answer = self.dialog.correct(text)
        self.steps[-1] = corrected
        return answer

    def undo(self) -> str:
        """Gives the question that was taken back."""
        question = self.last.question
        if not self._earlier:
            self._replay()
        self.steps.pop()
        self.dialog = self._earlier.pop()
        return question

    def _replay(self) -> None:
        dialog = self._first.fork()
        for step in self.steps:
            self._earlier.append(dialog.fork())
            dialog.ask(step.question)
            if step.correction is not None:
                dialog.correct(step.correction)
