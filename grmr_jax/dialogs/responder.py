"""What a dialog asks of a reader: to take one turn, from one immutable state to the next."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import jax

from grmr_jax.data.conversations import ScoredAnswer
from grmr_jax.dialogs.saved import Contents
from grmr_jax.inference.decoding import Choice, Pointed, choose
from grmr_jax.runs.trained import Trained
from grmr_jax.text.spans import Offsets

State = TypeVar("State")
T = TypeVar("T")


class Responder(ABC, Generic[State]):
    """A dialog is one row of a batch, so it runs on the first device."""

    def __init__(self, trained: Trained) -> None:
        self._model, self._threshold = trained.model, trained.unknown_threshold
        self._weights = {name: each.addressable_data(0) for name, each in trained.rounded.items()}
        self._device = self._model.devices.mesh.local_devices[0]

    @abstractmethod
    def start(self, passage: str) -> State: ...

    @abstractmethod
    def ask(self, state: State, question: str, alternatives: int) -> tuple[State, ScoredAnswer]: ...

    @abstractmethod
    def store(self, state: State) -> Contents: ...

    @abstractmethod
    def restore(self, contents: Contents) -> State:
        """A ValueError says why the contents are no state of this model."""

    def _compiled(self, function: Callable[..., T]) -> Callable[..., T]:
        """`function(model, *arguments)`, without its first argument."""
        bind = self._model.blueprint.bind
        run = self._model.devices.jit(lambda weights, *rest: function(bind(weights), *rest), None)
        return lambda *arguments: run(self._weights, *arguments)

    def _placed(self, tree: Any) -> Any:
        return jax.device_put(tree, self._device)

    def _choice(self, pointed: Pointed, passage: str, offsets: Offsets) -> Choice:
        return choose(jax.device_get(pointed), passage, offsets, self._model.kind_texts("jsonl"))
