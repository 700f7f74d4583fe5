"""The BERT reader's part in a run."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from grmr_jax import cache
from grmr_jax.data.conversations import Answer, Conversation, Dataset, Turn
from grmr_jax.errors import UserError
from grmr_jax.layers.transformer import Execution
from grmr_jax.progress import progress
from grmr_jax.readers.bert.config import BertConfig
from grmr_jax.readers.bert.history.methods import chosen_methods
from grmr_jax.readers.bert.model import Bert
from grmr_jax.readers.bert.windows import Transcript, Window, by_turn, report_cuts
from grmr_jax.readers.examples import Example
from grmr_jax.readers.recipe import (
    CONVERSATIONS,
    Features,
    HistoryMode,
    Recipe,
    own_answers,
    read_prepared,
)
from grmr_jax.text import encoders
from grmr_jax.text.coverage import Coverage
from grmr_jax.text.encoders import Encoder, EncoderSpec
from grmr_jax.text.pieces import Pieces, PieceTokenizer

FORMAT = 1
MAX_ANSWER_PIECES = 40


class BertRecipe(Recipe):
    UNIT = "windows"

    def __init__(self, config: BertConfig, encoder: Encoder, unknown: str | None = None) -> None:
        """`unknown` is how the history words that answer, if not as the data does."""
        super().__init__(encoder)
        self._config, self._spec, self._unknown = config, encoder.spec, unknown
        _check_sizes(config, encoder.spec.architecture, self.tokenizer)
        self._methods = chosen_methods(config, self.tokenizer)

    @classmethod
    def from_encoder(cls, config: BertConfig) -> Self:
        folder = encoders.locate(config.encoder, weights=False)  # Ahead of the large download.
        _check_sizes(config, encoders.read_architecture(folder), encoders.read_tokenizer(folder))
        return cls(config, encoders.fetch(config.encoder))

    def prepare(self, dataset: Dataset) -> Path:
        """Word pieces take seconds to find, so the cache keeps only the conversations."""
        return cache.cached(
            "conversations",
            (FORMAT, dataset.fingerprint()),
            lambda folder: (folder / CONVERSATIONS).write_bytes(dataset.to_json()),
        )

    def open(self, folder: Path) -> Features:
        self.check(dataset := read_prepared(folder), str(folder))
        return self.featurise(dataset)._replace(folder=folder)

    def check_passage(self, passage: str, what: str) -> None:
        # Its start nearly always tells.
        if not any(len(self.tokenizer.phrase(part)) for part in (passage[:80], passage)):
            raise UserError(f"{what} has no words that the encoder can read. Give other text.")

    def featurise(self, dataset: Dataset) -> Features:
        conversations = dataset.with_turns()
        passages = self.tokenizer.passages([each.passage for each in conversations])
        return Features(None, self._spec, dataset, list(zip(conversations, passages, strict=True)))

    def coverage(self, features: Features) -> Iterator[Coverage]:
        rows = self.tokenizer.rows()
        unknown = rows.get("[UNK]", rows.get("<unk>", -1))
        return (Coverage(each.offsets, each.ids != unknown) for _, each in features.conversations)

    def transcript(self, conversation: Conversation, passage: Pieces | None = None) -> Transcript:
        """A conversation before its first question."""
        passage = passage or self.tokenizer.passages([conversation.passage])[0]
        shared = self._config, self.tokenizer, self._methods
        return Transcript(conversation, passage, *shared, unknown=self._unknown)

    def transcripts(self, features: Sequence[Features]) -> list[Transcript]:
        return [self.transcript(*each) for part in features for each in part.conversations]

    def examples(self, features: Sequence[Features]) -> list[Example]:
        return [window for windows in self._questions(features) for window in windows]

    def rounds(
        self, features: Sequence[Features], answer_to: Callable[[Turn], Answer]
    ) -> Iterator[list[Example]]:
        return by_turn(self.transcripts(features), answer_to)

    def training_examples(self, features: Sequence[Features], seed: int) -> list[Example]:
        rng, kept = np.random.default_rng(seed), list[Example]()
        for windows in self._questions(features):
            if windows[0].target == windows[-1].target:  # No window stands out.
                windows = [windows[index] for index in rng.permutation(len(windows))]
            best, *others = windows
            kept += [best, *(each for each in others if rng.random() < self._config.other_windows)]
        return kept

    def build(
        self,
        spec: EncoderSpec,
        *,
        dialog_acts: bool,
        dtype: DTypeLike,
        platform: str,
        rngs: nnx.Rngs,
    ) -> Bert:
        config, sizes = self._config, spec.architecture
        # cuDNN's kernel takes 16-bit operands, and heads of these widths.
        fits = dtype == jnp.bfloat16 and sizes.width // sizes.heads in range(8, 129, 8)
        run = Execution(dtype, config.dropout, config.attention_dropout)
        if platform == "cuda" and fits:
            run = run._replace(fused_attention="cudnn")
        return Bert(sizes, run, self._methods, dialog_acts=dialog_acts, rngs=rngs)

    def max_answer_tokens(self, dataset: Dataset) -> int:
        lengths = map(len, map(self.tokenizer.phrase, own_answers(dataset)))
        return max([MAX_ANSWER_PIECES, *lengths])

    def history(self, asked: HistoryMode) -> HistoryMode:
        return asked

    def rate_factor(self, weight: str) -> float:
        return self._config.history_rate if weight.startswith("history.") else 1.0

    def _questions(self, features: Sequence[Features]) -> Iterator[list[Window]]:
        transcripts = self.transcripts(features)
        for transcript in progress(transcripts, "Windowing", "conversations"):
            yield from transcript.with_gold_history()
        report_cuts(transcripts)


def _check_sizes(
    config: BertConfig, sizes: encoders.Architecture, tokenizer: PieceTokenizer
) -> None:
    if config.window > sizes.max_tokens:
        raise UserError(
            f"model.window is {config.window}, but {config.encoder} reads at most "
            f"{sizes.max_tokens} tokens. Lower it."
        )
    if config.window <= config.question_tokens + tokenizer.frame.size:
        raise UserError(
            f"model.window is {config.window}, which leaves no room for the passage beside "
            f"model.question_tokens ({config.question_tokens}) and {tokenizer.frame.size} special "
            "tokens. Raise the one or lower the other."
        )
