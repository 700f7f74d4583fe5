"""A `Reader` is a trained model. It starts a `Dialog` about a passage, or answers many at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from os import PathLike, fspath
from typing import Any

from flax import nnx

from grmr_jax.ahead import in_background
from grmr_jax.data import sources
from grmr_jax.data.conversations import Conversation, Dataset, ScoredAnswer, Turn, chunked
from grmr_jax.data.documents import joined
from grmr_jax.data.layouts import require_readable
from grmr_jax.data.records import require_passage
from grmr_jax.dialogs import saved
from grmr_jax.dialogs.dialog import Dialog, require_count
from grmr_jax.errors import UserError
from grmr_jax.locations import locate
from grmr_jax.modes import usual_modes
from grmr_jax.readers.examples import Targets, stack
from grmr_jax.runs.reader_types import check_passages
from grmr_jax.runs.trained import Trained

CHUNK = 128  # Conversations that are featurised and sorted into batches together.


class Reader:
    """A trained model, as `grmr_jax.load` gives it. Threads may share one."""

    @usual_modes()
    def __init__(self, trained: Trained) -> None:
        self.trained, self._type = trained, trained.model.reader_type
        trained.check_features(self._type.featurise(Dataset("jsonl", ())).spec)
        # A dialog is a single row, so it runs on the first device.
        self._weights = {name: each.addressable_data(0) for name, each in trained.rounded.items()}
        decoding = trained.model.decoding("jsonl", trained.unknown_threshold)
        self.responder = self._type.responder(self._compiled, decoding)

    def __repr__(self) -> str:
        return f"<Reader: {self.trained}>"

    @usual_modes()
    def start(self, passage: str | Mapping[str, str]) -> Dialog:
        """About one text, or about several documents by their names."""
        text, parts = joined(passage) if isinstance(passage, Mapping) else (passage, ())
        self._check(text, "The passage")
        return Dialog(self, text, parts, self.responder.start(text))

    @usual_modes()
    def resume(self, path: str | PathLike[str]) -> Dialog:
        """Go on from a state that `Dialog.save` wrote with this model."""
        contents, parts = saved.read(locate(path), self.trained.fingerprint)
        try:
            self._check(contents.passage, f"The passage in {path}")
            state = self.responder.restore(contents)
            return Dialog(self, contents.passage, parts, state, contents.turns)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} can't be resumed: {error}. Start a new dialog.") from error

    def predict(
        self, conversations: Iterable[tuple[str, Sequence[str]]], *, alternatives: int = 0
    ) -> list[list[ScoredAnswer]]:
        """The answers to each pair of a passage and its questions, computed in batches."""
        require_count(alternatives)
        dataset = Dataset("jsonl", tuple(starmap(_conversation, enumerate(conversations))))
        return [answers for _, answers in self.stream(dataset, alternatives)]

    def stream(
        self, dataset: Dataset, alternatives: int = 0, origin: str = "The input"
    ) -> Iterator[tuple[Conversation, list[ScoredAnswer]]]:
        """Each conversation with its answers, in order, a chunk at a time."""
        model, threshold = self.trained.model, self.trained.unknown_threshold
        check_passages(self._type, dataset, origin)
        chunks = chunked(dataset.conversations, CHUNK)
        featurised = in_background(self._type.featurise, (_asked(dataset, c) for c in chunks))
        for chunk, features in zip(chunks, featurised, strict=True):
            choices = model.answer(self.trained.rounded, features, threshold)
            for each in chunk:
                yield (
                    each,
                    [choices[turn.id].answer(threshold, alternatives) for turn in each.turns],
                )

    @usual_modes()
    def module(self) -> nnx.Module:
        """The Flax model with its weights. Changing it doesn't change this reader's answers."""
        weights = {name: each.addressable_data(0) for name, each in self.trained.weights.items()}
        return self.trained.model.model_def.bind(weights)

    def batch(self, data: str | PathLike[str]) -> tuple[Any, Targets]:
        """All of a file or split as one batch: the inputs of `module`, and their targets."""
        dataset = sources.load(name := fspath(data))
        sources.require_answers(dataset, name)
        check_passages(self._type, dataset, name)
        return stack(self._type.examples([self._type.featurise(dataset)]))

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def bound(weights: Any, *arguments: Any) -> Any:
            return function(self.trained.model.model_def.bind(weights), *arguments)

        return partial(self.trained.model.devices.jit(bound, None), self._weights)

    def _check(self, passage: str, what: str) -> None:
        require_passage(passage, what)
        self._type.check_passage(passage, what)


def _asked(dataset: Dataset, conversations: Sequence[Conversation]) -> Dataset:
    """Without any gold answers, which would only cost time."""
    bare = (
        replace(each, turns=tuple(Turn(turn.id, turn.question) for turn in each.turns))
        for each in conversations
    )
    return Dataset(dataset.layout, tuple(bare))


def _conversation(number: int, pair: tuple[str, Sequence[str]]) -> Conversation:
    match pair:
        case passage, [*questions]:
            turns = (Turn(f"{number}#{turn}", text) for turn, text in enumerate(questions))
            conversation = Conversation(number, passage, tuple(turns))
            require_readable(conversation, f"Conversation {number}")
            return conversation
    raise UserError(f"Conversation {number} must be a pair of a passage and a list of questions.")
