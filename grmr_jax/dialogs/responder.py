"""What a dialog asks of a reader: to take one turn, from one immutable state to the next."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import jax

from grmr_jax.data.conversations import ScoredAnswer
from grmr_jax.dialogs.saved import Contents
from grmr_jax.inference.decoding import Choice, Pointed, choose
from grmr_jax.runs.trained import Trained
from grmr_jax.text.spans import Offsets

State = TypeVar("State")


class Responder(ABC, Generic[State]):
    def __init__(self, trained: Trained) -> None:
        self._model, self._threshold = trained.model, trained.unknown_threshold

    @abstractmethod
    def start(self, passage: str) -> State: ...

    @abstractmethod
    def ask(self, state: State, question: str, alternatives: int) -> tuple[State, ScoredAnswer]: ...

    @abstractmethod
    def store(self, state: State) -> Contents: ...

    @abstractmethod
    def restore(self, contents: Contents) -> State:
        """A ValueError says why the contents are no state of this model."""

    def _choice(self, pointed: Pointed, passage: str, offsets: Offsets) -> Choice:
        return choose(jax.device_get(pointed), passage, offsets, self._model.kind_texts("jsonl"))
