"""The scan reader under the readers' contract."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Bool

from grmr_jax.data.conversations import Answer, Conversation, Dataset, Predictions, Turn
from grmr_jax.errors import UserError
from grmr_jax.layers.pointer import KINDS
from grmr_jax.layers.shortlist import Decoding
from grmr_jax.markdown import code
from grmr_jax.readers.contract import BundleNotes, Features, Role
from grmr_jax.readers.dialog import Compile
from grmr_jax.readers.examples import Example
from grmr_jax.readers.figures import Figures
from grmr_jax.readers.graphs import Graphs
from grmr_jax.readers.on_pieces import MAX_ANSWER_PIECES, OnPieces
from grmr_jax.readers.registry import register
from grmr_jax.readers.scan.config import TRAINING, ScanConfig
from grmr_jax.readers.scan.dialog import ScanResponder
from grmr_jax.readers.scan.distractors import hidden
from grmr_jax.readers.scan.examples import Document, Exchange, ScanExample
from grmr_jax.readers.scan.graphs import scan_graphs
from grmr_jax.readers.scan.model import ScanReader
from grmr_jax.readers.scan.readings import with_readings
from grmr_jax.readers.scan.steering import STEERING, SteeredReader
from grmr_jax.readers.traces import trace_figures, traces_of
from grmr_jax.text.pieces import Pieces
from grmr_jax.text.spans import Offsets

log = logging.getLogger(__name__)


@register
class ScanType(OnPieces):
    CONFIG, TRAINING = ScanConfig, TRAINING
    config: ScanConfig

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        config, most = self.config, self.spec.architecture.max_tokens
        room = most - max(config.history_tokens, config.question_tokens) - self.tokenizer.frame.size
        for key in "kept_tokens", "training_tokens":
            if (tokens := getattr(config, key)) and tokens > room:
                raise UserError(
                    f"model.{key} is {tokens}, but {config.encoder} has room for "
                    f"{max(room, 0)} beside a question and its history. Lower it."
                )

    def prepared(self, conversation: Conversation, passage: Pieces) -> ScanExample:
        document = Document.of(conversation.passage, passage)
        most = self.config.question_tokens
        exchanges = (
            Exchange.of(turn, document, self.tokenizer, most) for turn in conversation.turns
        )
        return ScanExample((document,), tuple(exchanges), Decoding(MAX_ANSWER_PIECES))

    def featurise(self, dataset: Dataset) -> Features:
        lengths = (len(self.tokenizer.phrase(turn.question)) for turn in dataset.turns())
        if cut := sum(length > self.config.question_tokens for length in lengths):
            log.warning("Questions that are cut to fit model.question_tokens: %d.", cut)
        return super().featurise(dataset)

    def examples(self, features: Sequence[Features]) -> list[Example]:
        return [*_whole(features)]

    def rounds(
        self, features: Sequence[Features], answer_to: Callable[[Turn], Answer], decoding: Decoding
    ) -> Iterator[list[Example]]:
        """One will do, since the scan hears its own answers."""
        yield [replace(each, hears_gold=False, decoding=decoding) for each in _whole(features)]

    def training_examples(self, features: Sequence[Features], seed: int) -> list[Example]:
        config, whole, rng = self.config, _whole(features), np.random.default_rng(seed)
        return [
            hidden(part, whole, rng) if rng.random() < config.distractors else part
            for each in whole
            for part in each.parts(config.training_turns or len(each.turns))
        ]

    def build(
        self, spec: Any, *, dialog_acts: bool, dtype: DTypeLike, platform: str, rngs: nnx.Rngs
    ) -> ScanReader:
        words = {kind: self.tokenizer.phrase(kind.value) for kind in KINDS}
        known = self.config, spec.architecture, self.tokenizer.frame, words
        reader = SteeredReader if self.reads_ahead else ScanReader
        return reader(*known, dialog_acts=dialog_acts, dtype=dtype, rngs=rngs)

    @property
    def reads_ahead(self) -> bool:
        return self.config.recall_into == "pointer"

    def read_ahead(
        self, model: SteeredReader, features: Features, identity: object, *, is_training: bool
    ) -> Features:
        return with_readings(model, features, identity, is_training=is_training)

    def responder(self, compile: Compile, decoding: Decoding) -> ScanResponder:
        return ScanResponder(self.tokenizer, self.config, compile, decoding)

    def graphs(self, model: ScanReader, features: Features, decoding: Decoding) -> Graphs:
        [example] = features.conversations
        own = replace(example, hears_gold=False, decoding=decoding)
        return scan_graphs(model, own, self.config.question_tokens)

    def role(self, weight: str, spec: Any) -> Role:
        role, layer = super().role(weight, spec), weight.partition(".")[0]
        if self.reads_ahead and layer not in STEERING:
            return role._replace(rate=0)
        if layer == "encoder":
            # Every turn would add a gradient as large as the whole table of words.
            learns = weight != "encoder.words"
            return role._replace(rate=learns * role.rate * self.config.tuning_rate)
        if layer in ("roles", "notes", "rule", "bridge"):
            return Role(rate=self.config.history_rate)
        is_small = layer in ("router", "guide", "steering")
        return Role(rate=self.config.router_rate) if is_small else role

    def write_bundle(self, folder: Path) -> BundleNotes:
        return BundleNotes(
            f"A scan reader with the memory {code(self.config.memory)}, which reads "
            f"{self.config.kept_tokens} word pieces of the passage at each turn."
        )

    def figures(self, model: ScanReader, features: Features, predictions: Predictions) -> Figures:
        examples, drawn, read = _whole([features]), {}, {}
        conversations = features.dataset.with_turns()
        for each, example, traces in zip(
            conversations, examples, traces_of(model, examples), strict=True
        ):
            del traces["loss"]  # It is mostly the router's, and would dwarf the rule's gates.
            drawn[each.id] = trace_figures(example, traces)
            for turn, kept in zip(each.turns, traces["read"], strict=True):
                read[turn.id] = _stretches(kept, example.offsets)
        return Figures(by_conversation=drawn, read=read)


def _whole(features: Sequence[Features]) -> list[ScanExample]:
    return [example for part in features for example in part.conversations]


def _stretches(kept: Bool[np.ndarray, " tokens"], offsets: Offsets) -> list[tuple[int, int]]:
    """In characters, each run of kept tokens."""
    edges = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)
    return [(int(offsets[first, 0]), int(offsets[stop - 1, 1])) for first, stop in edges]
