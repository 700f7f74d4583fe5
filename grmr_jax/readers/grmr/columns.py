"""A conversation's tokens, tags and targets as arrays. This is the slow part of featurising."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from grmr_jax.data.conversations import Conversation, Kind, Turn
from grmr_jax.readers.examples import Targets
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


class Vocabulary(defaultdict[str, int]):
    """Numbers words in the order in which they come."""

    def __init__(self) -> None:
        super().__init__(self.__len__)

    def rows(self, words: Sequence[str]) -> Int[np.ndarray, " words"]:
        return np.array([self[word] for word in words], np.int32)


def tabulate(
    tokenizer: Tokenizer, conversations: Sequence[Conversation]
) -> tuple[list[Columns], list[str]]:
    """Each conversation's columns, and the words that their numbers stand for."""
    texts = dict.fromkeys(each.passage for each in conversations)  # SQuAD repeats each.
    passages = dict(zip(texts, tokenizer.passages(texts), strict=True))
    asked = (turn.question for each in conversations for turn in each.turns)
    questions = iter(tokenizer.questions(asked))
    vocabulary = Vocabulary()
    columns = [
        _columns(each, passages[each.passage], list(islice(questions, len(each.turns))), vocabulary)
        for each in conversations
    ]
    return columns, list(vocabulary)


def _columns(
    conversation: Conversation, passage: Tokens, questions: list[Tokens], vocabulary: Vocabulary
) -> Columns:
    def targets(turn: Turn) -> Targets:
        if turn.answer is None:
            return Targets()
        if turn.answer.kind is not Kind.SPAN:
            return Targets.of(turn.answer, None)
        span = gold_span(conversation.passage, passage.offsets, turn.answer)
        return Targets.of(turn.answer, span)

    return Columns(
        words=vocabulary.rows(passage.words),
        pos=passage.pos,
        ner=passage.ner,
        offsets=passage.offsets,
        question_words=vocabulary.rows([word for each in questions for word in each.words]),
        question_offsets=np.concatenate([question.offsets for question in questions]),
        question_lengths=np.array([len(question.words) for question in questions], np.int32),
        matches=np.concatenate([exact_matches(passage, question) for question in questions]),
        targets=np.array(list(map(targets, conversation.turns)), np.int32),
    )
