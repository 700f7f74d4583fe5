"""From text to the arrays that GRMR reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Int

from grmr_jax.data.conversations import Conversation, Turn
from grmr_jax.data.plan import Shape
from grmr_jax.readers.examples import pad
from grmr_jax.readers.grmr.columns import Columns, tabulate
from grmr_jax.readers.grmr.config import FeatureSpec
from grmr_jax.readers.grmr.context import Aligned, Aligner
from grmr_jax.readers.grmr.inputs import EncoderWindows, Inputs, Passage, Question
from grmr_jax.text import pipelines, vectors
from grmr_jax.text.config import FeatureConfig
from grmr_jax.text.spans import Offsets
from grmr_jax.text.tokens import Tokenizer, Tokens, exact_matches


@dataclass(frozen=True)
class GrmrExample:
    granularity: ClassVar[Shape] = Shape(tokens=16, turns=1, question_tokens=8)
    has_many_shapes: ClassVar[bool] = True

    passage: str
    turns: tuple[Turn, ...]
    columns: Columns
    table: vectors.Table
    hears_gold: bool = False
    aligner: Aligner | None = None  # With a pretrained encoder.

    @property
    def offsets(self) -> Offsets:
        return self.columns.offsets

    @property
    def targets(self) -> Int[np.ndarray, "turns 4"]:
        return self.columns.targets

    @cached_property
    def shape(self) -> Shape:
        tokens, question_tokens = len(self.offsets), self.columns.question_lengths.tolist()
        if self.aligner:
            tokens, *question_tokens = map(self.aligner.length, self._aligned)
        return Shape(tokens, len(self.turns), max(question_tokens))

    @cached_property
    def _aligned(self) -> list[Aligned]:
        """The passage, and then each question."""
        assert self.aligner
        columns, texts = self.columns, [self.passage, *(turn.question for turn in self.turns)]
        offsets = np.split(columns.question_offsets, columns.question_lengths.cumsum()[:-1])
        return list(map(self.aligner.align, texts, [self.offsets, *offsets]))

    def inputs(self, shape: Shape) -> Inputs:
        columns, (tokens, turns, question_tokens) = self.columns, shape
        passage = _passage(
            (self.table[columns.words], columns.pos, columns.ner, columns.words >= 0), tokens
        )
        mask = np.arange(question_tokens) < pad(columns.question_lengths, turns)[:, None]
        words = np.zeros((*mask.shape, self.table.shape[1]), np.float32)
        words[mask] = self.table[columns.question_words]
        matches = pad(columns.matches.reshape(len(self.turns), -1, 3), turns, tokens)
        pieces, answers = None, pad(self.targets[:, :2] + 1, turns) if self.hears_gold else None
        if self.aligner:
            passage = passage._replace(pieces=self.aligner.inputs(self._aligned[0], tokens))
            asked = [self.aligner.inputs(each, question_tokens) for each in self._aligned[1:]]
            pieces = EncoderWindows._make(
                pad(np.stack(part), turns) for part in zip(*asked, strict=True)
            )
        questions = Question._make([words, mask, matches, pieces, answers])
        return Inputs._make([passage, questions, np.arange(turns) < len(self.turns)])


class Featuriser:
    def __init__(self, config: FeatureConfig) -> None:
        self.tokenizer, self.look_up = Tokenizer(config.spacy), vectors.load(config.vectors)
        self.spec = FeatureSpec(
            pipeline=pipelines.fingerprint(config.spacy),
            vectors=vectors.identity(config.vectors),
            word_width=self.look_up([]).shape[1],
            pos_tags=tuple(self.tokenizer.pos_tags),
            ner_tags=tuple(self.tokenizer.ner_tags),
        )

    def examples(self, conversations: Sequence[Conversation]) -> list[GrmrExample]:
        """They share one table, which holds the vectors of their words."""
        rows, words = tabulate(self.tokenizer, conversations)
        table = self.look_up(words)
        return [
            GrmrExample(each.passage, each.turns, columns, table)
            for each, columns in zip(conversations, rows, strict=True)
        ]

    def passage(self, tokens: Tokens, length: int) -> Passage:
        """Padded to `length`, for a dialog whose questions are still to come."""
        mask = np.ones(len(tokens.words), bool)
        columns = self.look_up(tokens.words), tokens.pos, tokens.ner, mask
        return _passage(columns, length)

    def question(self, tokens: Tokens, passage: Tokens, shape: Shape) -> Question:
        words = pad(self.look_up(tokens.words), shape.question_tokens)
        mask = np.arange(shape.question_tokens) < len(tokens.words)
        arrays: Any = words, mask, pad(exact_matches(passage, tokens), shape.tokens)
        return Question(*arrays)


def _passage(columns: tuple[np.ndarray, ...], length: int) -> Passage:
    arrays: Any = [pad(column, length) for column in columns]
    return Passage(*arrays)
