"""From text to the arrays that GRMR reads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from grmr_jax.data.conversations import Conversation, Kind, Turn
from grmr_jax.data.plan import Shape
from grmr_jax.progress import progress
from grmr_jax.readers.examples import Targets, pad
from grmr_jax.readers.grmr.config import FeatureSpec
from grmr_jax.readers.grmr.context import Aligned, Aligner
from grmr_jax.readers.grmr.inputs import Inputs, Passage, Pieces, Question
from grmr_jax.text import pipelines, vectors
from grmr_jax.text.config import FeatureConfig
from grmr_jax.text.spans import Offsets, gold_span
from grmr_jax.text.tokens import Tokenizer, Tokens, exact_matches


class Columns(NamedTuple):
    """One conversation's arrays. Each is stored end to end with those of the others."""

    words: Int[np.ndarray, " tokens"]  # Rows of the table of vectors.
    pos: Int[np.ndarray, " tokens"]
    ner: Int[np.ndarray, " tokens"]
    offsets: Offsets
    question_words: Int[np.ndarray, " words"]
    question_offsets: Offsets
    question_lengths: Int[np.ndarray, " turns"]
    matches: Bool[np.ndarray, "turns*tokens 3"]
    targets: Int[np.ndarray, "turns 4"]


@dataclass(frozen=True)
class GrmrExample:
    granularity: ClassVar[Shape] = Shape(tokens=16, turns=4, question_tokens=8)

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

    @property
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
            pieces = Pieces._make(pad(np.stack(part), turns) for part in zip(*asked, strict=True))
        questions = Question._make([words, mask, matches, pieces, answers])
        return Inputs._make([passage, questions, np.arange(turns) < len(self.turns)])


class Featuriser:
    def __init__(self, config: FeatureConfig) -> None:
        self.tokenizer, self._look_up = Tokenizer(config.spacy), vectors.load(config.vectors)
        self.spec = FeatureSpec(
            pipeline=pipelines.fingerprint(config.spacy),
            vectors=vectors.identity(config.vectors),
            word_width=self._look_up([]).shape[1],
            pos_tags=tuple(self.tokenizer.pos_tags),
            ner_tags=tuple(self.tokenizer.ner_tags),
        )

    def examples(self, conversations: Sequence[Conversation]) -> list[GrmrExample]:
        """They share one table, which holds the vectors of their words."""
        turns = (turn for each in conversations for turn in each.turns)
        passages = self.tokenizer.passages(each.passage for each in conversations)
        questions = self.tokenizer.questions(turn.question for turn in turns)
        vocabulary: dict[str, int] = defaultdict(lambda: len(vocabulary))
        rows = [
            _columns(each, next(passages), list(islice(questions, len(each.turns))), vocabulary)
            for each in progress(conversations, "Featurising", "conversations", leave=False)
        ]
        table = self._look_up(list(vocabulary))
        return [
            GrmrExample(each.passage, each.turns, columns, table)
            for each, columns in zip(conversations, rows, strict=True)
        ]

    def passage(self, tokens: Tokens, length: int) -> Passage:
        """Padded to `length`, for a dialog whose questions are still to come."""
        mask = np.ones(len(tokens.words), bool)
        columns = self._look_up(tokens.words), tokens.pos, tokens.ner, mask
        return _passage(columns, length)

    def question(self, tokens: Tokens, passage: Tokens, shape: Shape) -> Question:
        words = pad(self._look_up(tokens.words), shape.question_tokens)
        mask = np.arange(shape.question_tokens) < len(tokens.words)
        arrays: Any = words, mask, pad(exact_matches(passage, tokens), shape.tokens)
        return Question(*arrays)


def _passage(columns: tuple[np.ndarray, ...], length: int) -> Passage:
    arrays: Any = [pad(column, length) for column in columns]
    return Passage(*arrays)


def _columns(
    conversation: Conversation, passage: Tokens, questions: list[Tokens], vocabulary: dict[str, int]
) -> Columns:
    def rows(*texts: Tokens) -> Int[np.ndarray, " words"]:
        return np.array([vocabulary[word] for text in texts for word in text.words], np.int32)

    def targets(turn: Turn) -> Targets:
        if turn.answer is None:
            return Targets()
        if turn.answer.kind is not Kind.SPAN:
            return Targets.of(turn.answer, None)
        span = gold_span(conversation.passage, passage.offsets, turn.answer)
        return Targets.of(turn.answer, span)

    return Columns(
        words=rows(passage),
        pos=passage.pos,
        ner=passage.ner,
        offsets=passage.offsets,
        question_words=rows(*questions),
        question_offsets=np.concatenate([question.offsets for question in questions]),
        question_lengths=np.array([len(question.words) for question in questions], np.int32),
        matches=np.concatenate([exact_matches(passage, question) for question in questions]),
        targets=np.array(list(map(targets, conversation.turns)), np.int32),
    )
