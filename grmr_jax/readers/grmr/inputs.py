"""The arrays that GRMR reads for one conversation. Padding is zeros, and comes last."""

from typing import NamedTuple

from jaxtyping import Array, Bool, Float, Int


class EncoderWindows(NamedTuple):
    """A text as a pretrained encoder reads it."""

    ids: Int[Array, "*turns windows pieces"]
    mask: Bool[Array, "*turns windows pieces"]
    firsts: Int[Array, "*turns tokens"]  # Each token's first piece, counted through all windows.


class Passage(NamedTuple):
    words: Float[Array, "tokens word_width"]
    pos: Int[Array, " tokens"]
    ner: Int[Array, " tokens"]
    mask: Bool[Array, " tokens"]
    pieces: EncoderWindows | None = None


class Question(NamedTuple):
    words: Float[Array, "*turns question_tokens word_width"]
    mask: Bool[Array, "*turns question_tokens"]
    matches: Bool[Array, "*turns tokens 3"]
    pieces: EncoderWindows | None = None
    answer: Int[Array, "*turns 2"] | None = None  # For gold feedback. Only later turns hear it.


class Inputs(NamedTuple):
    passage: Passage
    questions: Question
    asked: Bool[Array, " turns"]
