"""All that the rest of the project asks of a reader. The first five methods must be written."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from flax import nnx
from jax.typing import DTypeLike

from grmr_jax.data.conversations import Answer, Dataset, Predictions, Turn
from grmr_jax.layers.adapters import is_adapter
from grmr_jax.layers.shortlist import Decoding
from grmr_jax.readers import prepared
from grmr_jax.readers.config import ModelConfig, Spec
from grmr_jax.readers.dialog import Compile, Responder
from grmr_jax.readers.examples import Example
from grmr_jax.readers.figures import Figures
from grmr_jax.readers.graphs import Graphs
from grmr_jax.text.config import FeatureConfig
from grmr_jax.text.coverage import Coverage
from grmr_jax.text.encoders import Encoder

ADAPTER_RATE = 20.0  # A product of two small matrices needs larger steps than a kernel does.


class Features(NamedTuple):
    dataset: Dataset
    spec: Any  # Of the reader's SPEC.
    conversations: Sequence[Any]  # In the reader's own form.
    max_answer_tokens: int  # The longest span that a model trained on these should point at.
    coverage: Callable[[], Iterator[Coverage]] | None = None  # For each conversation.
    folder: Path | None = None  # In the cache, unless they are only in memory.


class Role(NamedTuple):
    """How one weight is treated."""

    rate: float = 1.0  # Multiplies its learning rate. At 0 it is frozen.
    is_large_kernel: bool = False  # Used only in products, so it can be rounded once for all.
    rows: Mapping[str, int] | None = None  # The word or tag that each of its rows stands for.
    origin: str | None = None  # Fine-tuning takes it from a parent only if this is the same.


class BundleNotes(NamedTuple):
    description: str  # For the model card, as are the terms.
    terms: Sequence[str] = ()
    settings: Mapping[str, Any] = {}  # In place of those that name files on this machine.
    pipeline: str | None = None  # The name and version of a spaCy pipeline that it needs.


class InputSize(NamedTuple):
    form: str
    bytes: int
    tokens: int | None = None  # Of the passage and the question, as often as they are encoded.


class ReaderType(ABC):
    """It is made from a run's settings, which it checks as far as it can without slow work."""

    CONFIG: ClassVar[type[ModelConfig]]
    SPEC: ClassVar[type[Spec]] = Spec
    TRAINING: ClassVar[Mapping[str, Any]] = {}  # Its own defaults for the `train` section.
    UNIT: ClassVar[str] = "turns"  # What the loss is averaged over.

    def __init__(
        self,
        config: Any,
        features: FeatureConfig,
        encoder: Encoder | None,
        unknown_word: str | None = None,
    ) -> None:
        """`unknown_word` is how the history words that answer, if not as the data does."""
        self.config, self.features = config, features
        self.encoder, self.unknown_word = encoder, unknown_word

    @abstractmethod
    def featurise(self, dataset: Dataset) -> Features:
        """In memory, for text that is answered once and should leave nothing on the disk."""

    @abstractmethod
    def examples(self, features: Sequence[Features]) -> list[Example]:
        """All that must be run to answer every question, with gold answers as the history."""

    @abstractmethod
    def build(
        self, spec: Any, *, dialog_acts: bool, dtype: DTypeLike, platform: str, rngs: nnx.Rngs
    ) -> nnx.Module:
        """A model from a batch of the examples' inputs, and keys, to logits and traces."""

    @abstractmethod
    def responder(self, compile: Compile, decoding: Decoding) -> Responder[Any]:
        """What takes a dialog from one turn to the next."""

    @abstractmethod
    def graphs(self, model: Any, features: Features, decoding: Decoding) -> Graphs:
        """The functions to export, with inputs from `features` on which they are checked."""

    def rounds(
        self, features: Sequence[Features], answer_to: Callable[[Turn], Answer], decoding: Decoding
    ) -> Iterator[list[Example]]:
        """The examples with the model's own answers, so a round is run before the next is drawn."""
        yield self.examples(features)

    def training_examples(self, features: Sequence[Features], seed: int) -> list[Example]:
        return self.examples(features)

    @property
    def reads_ahead(self) -> bool:
        """Whether a run should first have `read_ahead` do the work of the frozen weights."""
        return False

    def read_ahead(
        self, model: Any, features: Features, identity: object, *, is_training: bool
    ) -> Features:
        """With that work done. It may be cached under `identity`, which stands for the weights."""
        return features

    def stand_in(self, dataset: Dataset) -> Features:
        """For `grmr check`: features of the real shapes, made without anything from outside."""
        return self.featurise(dataset)

    def check_sources(self) -> None:  # noqa: B027
        """Fail now if featurising lacks something, rather than after data has been downloaded."""

    def check_passage(self, passage: str, what: str) -> None:  # noqa: B027
        """Refuse text that this reader can't take."""

    def open(self, source: Dataset | Path) -> Features:
        """Through the cache, or from a folder in it. By default that keeps only the text."""
        if isinstance(source, Dataset):
            return self.featurise(source)._replace(folder=prepared.keep(source))
        for each in (dataset := prepared.read(source)).with_turns():
            self.check_passage(each.passage, f"{source}: the passage of {each.id!r}")
        return self.featurise(dataset)._replace(folder=source)

    def role(self, weight: str, spec: Any) -> Role:
        """By default it knows the weights of a pretrained encoder, under the name `encoder`."""
        rows = self.encoder.tokenizer.rows() if self.encoder and weight == "encoder.words" else None
        is_large = weight.startswith("encoder.blocks.") and weight.endswith(".kernel")
        if self.config.adapters and weight.startswith("encoder."):
            rate = ADAPTER_RATE if is_adapter(weight) else 0.0
            return Role(rate, is_large, rows)
        return Role(is_large_kernel=is_large, rows=rows)

    def write_bundle(self, folder: Path) -> BundleNotes:
        """Add the files that the model needs beside its weights and its encoder's tokenizer."""
        return BundleNotes(f"The reader {self.config.reader}.")

    @classmethod
    def read_bundle(
        cls, features: FeatureConfig, pipeline: str | None, verified: Callable[[str], Path]
    ) -> dict[str, Any]:
        """The settings that name those files. `verified` gives one whose checksum is right."""
        return {}

    def figures(self, model: Any, features: Features, predictions: Predictions) -> Figures:
        """What a report shows of the model's workings."""
        return Figures()

    @classmethod
    def input_sizes(cls, dataset: Dataset, encoder: str) -> Iterator[InputSize]:
        """Its rows in `grmr space`."""
        return iter(())
