"""What a run asks of a reader: features for its data, a model, and examples for that model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from grmr_jax import cache
from grmr_jax.data.conversations import Answer, Dataset, Turn
from grmr_jax.data.plan import Shape
from grmr_jax.errors import UserError
from grmr_jax.layers.blueprint import Weights
from grmr_jax.layers.weight_names import load_pretrained
from grmr_jax.readers.examples import Example
from grmr_jax.text import pieces
from grmr_jax.text.coverage import Coverage
from grmr_jax.text.encoders import Encoder

CONVERSATIONS = "conversations.json"

HistoryMode = Literal["gold", "predicted"]


class Features(NamedTuple):
    folder: Path | None  # In the cache, unless they are only in memory.
    spec: Any  # What a model must find unchanged in any features that it reads.
    dataset: Dataset
    conversations: Sequence[Any]  # In the reader's own form.


def read_prepared(folder: Path) -> Dataset:
    if not (cache.is_whole(folder) and (folder / CONVERSATIONS).exists()):
        raise UserError(
            f"{folder} is a folder, but holds no whole features. "
            "Name a data file, or a folder that `grmr prepare` printed."
        )
    return Dataset.from_json((folder / CONVERSATIONS).read_bytes())


def own_answers(dataset: Dataset) -> list[str]:
    """A user's answers, which may be longer than any limit that suits the official data."""
    own = dataset.turns() if dataset.layout not in ("coqa", "quac") else ()
    return [turn.answer.text for turn in own if turn.answer]


class Recipe(ABC):
    """Made from a reader's settings, which it checks as far as it can without slow work."""

    UNIT: ClassVar[str]  # What the loss is averaged over.
    max_cpu_devices = 1  # Large products keep all cores busy by themselves.

    def __init__(self, encoder: Encoder | None) -> None:
        self.encoder = encoder

    @property
    def tokenizer(self) -> pieces.PieceTokenizer:
        assert self.encoder
        return self.encoder.tokenizer

    @abstractmethod
    def prepare(self, dataset: Dataset) -> Path:
        """A folder in the cache from which `open` reads the data set's features."""

    @abstractmethod
    def open(self, folder: Path) -> Features: ...

    @abstractmethod
    def featurise(self, dataset: Dataset) -> Features:
        """In memory, for text that is answered once and should leave nothing on the disk."""

    @abstractmethod
    def examples(self, features: Sequence[Features]) -> list[Example]:
        """All that must be run to answer every question, with gold answers as the history."""

    @abstractmethod
    def rounds(
        self, features: Sequence[Features], answer_to: Callable[[Turn], Answer]
    ) -> Iterator[list[Example]]:
        """The same with the model's own answers, so a round is run before the next is drawn."""

    @abstractmethod
    def build(
        self, spec: Any, *, dialog_acts: bool, dtype: DTypeLike, platform: str, rngs: nnx.Rngs
    ) -> nnx.Module:
        """A model from a batch of the examples' inputs, and keys, to logits and traces."""

    @abstractmethod
    def max_answer_tokens(self, dataset: Dataset) -> int: ...

    @abstractmethod
    def history(self, asked: HistoryMode) -> HistoryMode | None:
        """Whose earlier answers the model sees, if any, when an evaluation asks for these."""

    def vocabularies(self, spec: Any) -> dict[str, Mapping[str, int]]:
        """The weights whose rows stand for words or tags, and the row of each."""
        return {"encoder.words": self.tokenizer.rows()} if self.encoder else {}

    def recurring(self, shape: Shape) -> Shape:
        """A shape that holds this one, from a set so small that compilations soon stop."""
        return shape

    @abstractmethod
    def coverage(self, features: Features) -> Iterable[Coverage]:
        """How well the tokens fit each conversation."""

    def check_sources(self) -> None:  # noqa: B027
        """Fail now if `prepare` lacks something, rather than after data has been downloaded."""

    @abstractmethod
    def check_passage(self, passage: str, what: str) -> None:
        """Refuse text that this reader can't take."""

    def check(self, dataset: Dataset, origin: str) -> None:
        for each in dataset.with_turns():
            self.check_passage(each.passage, f"{origin}: the passage of {each.id!r}")

    def training_examples(self, features: Sequence[Features], seed: int) -> list[Example]:
        return self.examples(features)

    def pretrained(self, shapes: Weights) -> dict[str, np.ndarray]:
        """The weights that don't start at random."""
        if not self.encoder:
            return {}
        return load_pretrained(self.encoder.weights, self.encoder.spec.architecture, shapes)

    def rate_factor(self, weight: str) -> float:
        """How much faster than the others a weight learns. At 0 it is frozen."""
        return 1.0

    def is_large_kernel(self, weight: str) -> bool:
        """Whether the model uses a weight only in products, rounded to its precision."""
        return weight.startswith("encoder.blocks.") and weight.endswith(".kernel")

    def files(self) -> dict[str, str]:
        """Texts, by file name, that a trained model needs beside its weights."""
        return {pieces.FILE: self.tokenizer.to_json()} if self.encoder else {}
