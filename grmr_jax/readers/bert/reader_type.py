"""The BERT reader under the readers' contract."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from grmr_jax.data.conversations import (
    Answer,
    Conversation,
    Dataset,
    Predictions,
    Turn,
)
from grmr_jax.errors import UserError
from grmr_jax.layers.shortlist import Decoding
from grmr_jax.layers.transformer import Execution, fused_kernel
from grmr_jax.markdown import code
from grmr_jax.progress import progress
from grmr_jax.readers.bert.config import TRAINING, BertConfig
from grmr_jax.readers.bert.dialog import BertResponder
from grmr_jax.readers.bert.figures import attention_figures
from grmr_jax.readers.bert.graphs import bert_graphs
from grmr_jax.readers.bert.history.methods import METHODS, chosen_methods
from grmr_jax.readers.bert.model import Bert
from grmr_jax.readers.bert.windows import Transcript, Window, by_turn, report_cuts
from grmr_jax.readers.contract import BundleNotes, Features, InputSize, Role
from grmr_jax.readers.dialog import Compile
from grmr_jax.readers.examples import Example, input_bytes
from grmr_jax.readers.figures import Figures
from grmr_jax.readers.graphs import Graphs
from grmr_jax.readers.on_pieces import OnPieces
from grmr_jax.readers.registry import register
from grmr_jax.text import encoders
from grmr_jax.text.pieces import Pieces, PieceTokenizer


@register
class BertType(OnPieces):
    CONFIG, TRAINING, UNIT = BertConfig, TRAINING, "windows"
    config: BertConfig

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        _check_sizes(self.config, self.spec.architecture, self.tokenizer)
        self._methods = chosen_methods(self.config, self.tokenizer)

    def prepared(self, conversation: Conversation, passage: Pieces) -> tuple[Conversation, Pieces]:
        return conversation, passage

    def examples(self, features: Sequence[Features]) -> list[Example]:
        return [window for windows in self._questions(features) for window in windows]

    def rounds(
        self, features: Sequence[Features], answer_to: Callable[[Turn], Answer], decoding: Decoding
    ) -> Iterator[list[Example]]:
        return by_turn(self._transcripts(features), answer_to)

    def training_examples(self, features: Sequence[Features], seed: int) -> list[Example]:
        rng, kept = np.random.default_rng(seed), list[Example]()
        for windows in self._questions(features):
            if windows[0].target == windows[-1].target:  # No window stands out.
                windows = [windows[index] for index in rng.permutation(len(windows))]
            best, *others = windows
            kept += [best, *(each for each in others if rng.random() < self.config.other_windows)]
        return kept

    def build(
        self, spec: Any, *, dialog_acts: bool, dtype: DTypeLike, platform: str, rngs: nnx.Rngs
    ) -> Bert:
        config, sizes = self.config, spec.architecture
        fused = fused_kernel(platform, dtype, sizes.width // sizes.heads)
        run = Execution(dtype, config.dropout, config.attention_dropout, fused, config.adapters)
        return Bert(sizes, run, self._methods, dialog_acts=dialog_acts, rngs=rngs)

    def responder(self, compile: Compile, decoding: Decoding) -> BertResponder:
        return BertResponder(self._transcript, compile, decoding.max_tokens)

    def graphs(self, model: Bert, features: Features, decoding: Decoding) -> Graphs:
        return bert_graphs(model, self.examples([features]))

    def role(self, weight: str, spec: Any) -> Role:
        if ".relevance." in weight and self.config.attention_rate:
            return Role(rate=self.config.attention_rate)
        if weight.startswith("history."):
            return Role(rate=self.config.history_rate)
        return super().role(weight, spec)

    def write_bundle(self, folder: Path) -> BundleNotes:
        return BundleNotes(
            f"A BERT reader with the history {code(', '.join(self.config.history))}."
        )

    def figures(self, model: Bert, features: Features, predictions: Predictions) -> Figures:
        transcripts = self._transcripts([features])
        return Figures(by_turn=attention_figures(model, transcripts, predictions))

    @classmethod
    def input_sizes(cls, dataset: Dataset, encoder: str) -> Iterator[InputSize]:
        tokenizer = encoders.read_tokenizer(encoders.locate(encoder, weights=False))
        conversations = dataset.with_turns()
        passages = tokenizer.passages([each.passage for each in conversations])
        for name in progress(METHODS, "Measuring", "methods", leave=False):
            config, total, tokens = BertConfig(history=(name,)), 0, 0
            shared = config, tokenizer, chosen_methods(config, tokenizer)
            for conversation, passage in zip(conversations, passages, strict=True):
                for windows in Transcript(conversation, passage, *shared).with_gold_history():
                    total += sum(map(input_bytes, windows))
                    tokens += sum(window.shape.tokens for window in windows)
            yield InputSize(f"BERT, {name}", total, tokens)

    def _transcript(self, conversation: Conversation, passage: Pieces | None = None) -> Transcript:
        """A conversation before its first question."""
        passage = passage or self.tokenizer.passages([conversation.passage])[0]
        shared = self.config, self.tokenizer, self._methods
        return Transcript(conversation, passage, *shared, unknown=self.unknown_word)

    def _transcripts(self, features: Sequence[Features]) -> list[Transcript]:
        return [self._transcript(*each) for part in features for each in part.conversations]

    def _questions(self, features: Sequence[Features]) -> Iterator[list[Window]]:
        transcripts = self._transcripts(features)
        for transcript in progress(transcripts, "Windowing", "conversations"):
            yield from transcript.with_gold_history()
        report_cuts(transcripts)


def _check_sizes(
    config: BertConfig, sizes: encoders.Architecture, tokenizer: PieceTokenizer
) -> None:
    if config.window > (most := config.known_positions(sizes)):
        raise UserError(
            f"model.window is {config.window}, but {config.encoder} reads at most "
            f"{most} tokens. Lower it."
        )
    if config.window <= config.question_tokens + tokenizer.frame.size:
        raise UserError(
            f"model.window is {config.window}, which leaves no room for the passage beside "
            f"model.question_tokens ({config.question_tokens}) and {tokenizer.frame.size} special "
            "tokens. Raise the one or lower the other."
        )
