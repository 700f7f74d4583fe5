"""The scan reader's inputs, for one conversation. Zeros are padding in all of them."""

from typing import NamedTuple

from jaxtyping import Array, Bool, Float, Int

from grmr_jax.layers.pointer import Logits
from grmr_jax.layers.selection import Selection

# The history holds this many turns, and this many pieces of each question and answer.
HISTORY_TURNS, QUESTION_PIECES, ANSWER_PIECES = 6, 16, 8


class Text(NamedTuple):
    ids: Int[Array, "*turns pieces"]
    mask: Bool[Array, "*turns pieces"]


class Passage(NamedTuple):
    ids: Int[Array, " tokens"]
    mask: Bool[Array, " tokens"]
    sentences: Int[Array, " tokens"]  # The number of each token's sentence.
    lengths: Int[Array, " sentences"]


class Heard(NamedTuple):
    """An answer, as later turns know it."""

    text: Text
    span: Int[Array, "*turns 2"]  # Its first token, and the one after its last.
    kind: Bool[Array, "*turns kinds"]  # All false for a span.


class History(NamedTuple):
    """The latest turns, the oldest first."""

    questions: Text
    answers: Heard


class KeptReading(NamedTuple):
    """What the encoder made of the kept tokens, for one question."""

    kept: Selection
    states: Float[Array, "*turns kept width"]
    first: Float[Array, "*turns width"]  # The state of the token that stands before all others.
    logits: Logits  # Over the kept tokens.


class Question(NamedTuple):
    text: Text
    given: Heard  # A gold answer, or a user's correction.
    hears_given: Bool[Array, "*turns"]  # Otherwise later turns hear the model's own answer.
    evidence: Int[Array, "*turns 2"]  # The span that the router should keep. Only for training.
    reading: KeptReading | None = None  # If it was computed ahead.


class Choosing(NamedTuple):
    """What decides the model's own answer, beside its logits."""

    max_tokens: Int[Array, ""]
    kind_bonus: Float[Array, " kinds"]


class Inputs(NamedTuple):
    passage: Passage
    earlier: History  # Empty, unless training starts in the middle of a conversation.
    choosing: Choosing
    questions: Question
    asked: Bool[Array, " turns"]
