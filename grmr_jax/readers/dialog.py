"""A reader's part in a dialog: to take one turn, from one immutable state to the next."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from grmr_jax.data.conversations import Turn
from grmr_jax.layers.shortlist import Shortlist
from grmr_jax.text.spans import Offsets

# From `function(model, *arguments)` to a compiled function of the arguments alone.
Compile = Callable[[Callable[..., Any]], Callable[..., Any]]


class Reading(NamedTuple):
    """The best answers in a passage or in one window of it, and where its tokens lie."""

    best: Shortlist
    offsets: Offsets


class Contents(NamedTuple):
    """A state as it is saved."""

    passage: str
    turns: list[Turn]  # For a reader whose history is text.
    arrays: Mapping[str, Any]  # For one whose history is a memory.


class Responder[State](ABC):
    @abstractmethod
    def start(self, passage: str) -> State: ...

    @abstractmethod
    def read(self, state: State, question: str) -> tuple[State, list[Reading]]: ...

    def hear(self, state: State, turn: Turn) -> State:
        """The state once the answer has been chosen from the readings."""
        return state

    def told(self, state: State, turn: Turn) -> State:
        """The state after a turn whose answer is given, and is not the model's own."""
        return self.hear(self.read(state, turn.question)[0], turn)

    @abstractmethod
    def store(self, state: State) -> Contents: ...

    @abstractmethod
    def restore(self, contents: Contents) -> State:
        """A ValueError says why the contents are no state of this model."""
