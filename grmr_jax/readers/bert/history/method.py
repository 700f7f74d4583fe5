"""The interface of a history method.

A method may rewrite the question, rewrite the passage, and add a learned feature to the word
embeddings. It is handed the earlier turns and nothing else, so it can't see an answer too soon.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int, PRNGKeyArray

from grmr_jax.readers.bert.config import BertConfig
from grmr_jax.text.pieces import Ids, PieceTokenizer

NOT_PASSAGE = -1

Embed = Callable[[Int[Array, "*tokens"]], Float[Array, "*tokens width"]]


class PastTurn(NamedTuple):
    question: Ids
    answer: Ids
    span: tuple[int, int] | None  # The answer's first and last piece of the passage.


History = Sequence[PastTurn]  # Newest first.


class Text(NamedTuple):
    ids: Ids
    sources: Int[np.ndarray, " pieces"]  # Each piece's place in the passage, or a negative code.


class HistoryLayer(nnx.Module):
    def __call__(
        self,
        words: Float[Array, "tokens width"],
        inputs: Any,
        embed: Embed,
        key: PRNGKeyArray | None,
    ) -> Float[Array, "tokens width"]:
        """What to add to a window's word embeddings, given its method's `inputs`."""
        raise NotImplementedError


class HistoryMethod:
    """As it stands, this is the method `none`."""

    TURNS: ClassVar[int | None] = 0  # How many earlier turns it sees by default. None: all.

    def __init__(self, config: BertConfig, tokenizer: PieceTokenizer) -> None:
        self.config, self.tokenizer = config, tokenizer
        self.turns = config.history_turns or self.TURNS

    def question(self, question: Ids, history: History) -> Ids:
        """If the result is too long, its start is dropped."""
        return question

    def passage(self, passage: Text, history: History) -> Text:
        return passage

    def inputs(self, window: Text, question: Ids, history: History) -> Any:
        """Arrays for the layer, whose shapes depend on nothing but the padded window's length."""
        return None

    def cut_by(self, question: Ids, history: History) -> str | None:
        """The setting for which `inputs` loses some of this history, if it does."""
        return None

    def layer(self, width: int, dtype: DTypeLike, rngs: nnx.Rngs) -> HistoryLayer | None:
        return None


def join(parts: Iterable[Ids]) -> Ids:
    return np.concatenate([np.zeros(0, np.int32), *parts])
