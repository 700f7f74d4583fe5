"""The BERT reader's part in a run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from grmr_jax.data.conversations import Conversation, Dataset
from grmr_jax.errors import UserError
from grmr_jax.files import AnyPath
from grmr_jax.layers.blueprint import Weights
from grmr_jax.layers.transformer import Execution
from grmr_jax.layers.weight_names import load_pretrained
from grmr_jax.progress import progress
from grmr_jax.readers.bert.config import BertConfig, EncoderSpec
from grmr_jax.readers.bert.history.methods import chosen_methods
from grmr_jax.readers.bert.model import Bert
from grmr_jax.readers.bert.windows import Transcript, Window, report_cuts
from grmr_jax.readers.examples import Example
from grmr_jax.readers.recipe import CONVERSATIONS, Features, Recipe, own_answers, read_prepared
from grmr_jax.text import cache, encoders, pieces
from grmr_jax.text.pieces import Pieces, PieceTokenizer

FORMAT = 1
MAX_ANSWER_PIECES = 40


class BertRecipe(Recipe):
    UNIT = "windows"
    MAX_CPU_DEVICES = 2

    def __init__(
        self, config: BertConfig, spec: EncoderSpec, folder: AnyPath, unknown: str | None = None
    ) -> None:
        """`folder` holds the tokenizer: it is the encoder's, or that of a trained model.

        `unknown` is how the history words that answer, if not as the data does.
        """
        self._unknown = unknown
        self._config, self._spec, self._folder = config, spec, folder
        self._tokenizer = PieceTokenizer(folder)
        _check_sizes(config, spec.architecture, self._tokenizer)
        self._methods = chosen_methods(config, self._tokenizer)

    @classmethod
    def from_encoder(cls, config: BertConfig) -> Self:
        folder = encoders.locate(config.encoder, weights=False)
        sizes, tokenizer = encoders.read_architecture(folder), PieceTokenizer(folder)
        _check_sizes(config, sizes, tokenizer)  # Before the large download.
        folder = encoders.locate(config.encoder, weights=True)
        spec = EncoderSpec(
            architecture=sizes,
            tokenizer=tokenizer.fingerprint(),
            weights=cache.fingerprint(folder / encoders.WEIGHTS),
        )
        return cls(config, spec, folder)

    def prepare(self, dataset: Dataset) -> Path:
        """Word pieces take seconds to find, so the cache keeps only the conversations."""
        return cache.cached(
            "conversations",
            (FORMAT, dataset.fingerprint()),
            lambda folder: (folder / CONVERSATIONS).write_bytes(dataset.to_json()),
        )

    def open(self, folder: Path) -> Features:
        return self.featurise(read_prepared(folder))._replace(folder=folder)

    def featurise(self, dataset: Dataset) -> Features:
        return Features(None, self._spec, dataset, self._with_pieces(dataset.with_turns()))

    def transcript(self, conversation: Conversation, passage: Pieces | None = None) -> Transcript:
        """A conversation before its first question."""
        if passage is None:
            [(_, passage)] = self._with_pieces([conversation])
        shared = self._config, self._tokenizer, self._methods
        return Transcript(conversation, passage, *shared, unknown=self._unknown)

    def transcripts(self, features: Sequence[Features]) -> list[Transcript]:
        return [self.transcript(*each) for part in features for each in part.conversations]

    def examples(self, features: Sequence[Features]) -> list[Example]:
        return [window for windows in self._questions(features) for window in windows]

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
        lengths = map(len, map(self._tokenizer.phrase, own_answers(dataset)))
        return max([MAX_ANSWER_PIECES, *lengths])

    def vocabularies(self, spec: EncoderSpec) -> Mapping[str, Mapping[str, int]]:
        return {"encoder.words": self._tokenizer.rows()}

    def pretrained(self, shapes: Weights) -> dict[str, np.ndarray]:
        return load_pretrained(
            Path(self._folder, encoders.WEIGHTS), self._spec.architecture, shapes
        )

    def rate_factor(self, weight: str) -> float:
        return self._config.history_rate if weight.startswith("history.") else 1.0

    def files(self) -> dict[str, str]:
        return {pieces.FILE: self._tokenizer.to_json()}

    def _with_pieces(self, conversations: list[Conversation]) -> list[tuple[Conversation, Pieces]]:
        passages = self._tokenizer.passages([each.passage for each in conversations])
        for conversation, passage in zip(conversations, passages, strict=True):
            if not len(passage.ids):
                raise UserError(f"The passage of {conversation.id!r} has no words. Remove it.")
        return list(zip(conversations, passages, strict=True))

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
    if tokenizer.vocabulary > sizes.vocabulary:
        raise UserError(
            f"The tokenizer of {config.encoder} has {tokenizer.vocabulary} pieces, and its model "
            f"only {sizes.vocabulary}. Save the two together."
        )
