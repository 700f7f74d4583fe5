"""The arrays that GRMR reads for one conversation. Padding is zeros, and comes last."""

from typing import NamedTuple

from jaxtyping import Array, Bool, Float, Int


class Passage(NamedTuple):
    words: Float[Array, "tokens word_width"]
    pos: Int[Array, " tokens"]
    ner: Int[Array, " tokens"]
    mask: Bool[Array, " tokens"]


class Question(NamedTuple):
    words: Float[Array, "*turns question_tokens word_width"]
    mask: Bool[Array, "*turns question_tokens"]
    matches: Bool[Array, "*turns tokens 3"]


class Inputs(NamedTuple):
    passage: Passage
    questions: Question
    asked: Bool[Array, " turns"]
