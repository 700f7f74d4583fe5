"""HAE and PosHAE: an embedding that tells each passage token whether it was in an answer."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int, PRNGKeyArray

from grmr_jax.readers.bert.history.method import Embed, History, HistoryLayer, HistoryMethod, Text
from grmr_jax.text.pieces import Ids


class LabelEmbedding(HistoryLayer):
    """A vector for each label from 1, and nothing for label 0. All start at zero."""

    def __init__(self, labels: int, width: int) -> None:
        self.table = nnx.Param(jnp.zeros((labels, width)))

    def __call__(
        self,
        words: Float[Array, "tokens width"],
        labels: Int[Array, " tokens"],
        embed: Embed,
        key: PRNGKeyArray | None,
    ) -> Float[Array, "tokens width"]:
        return jax.nn.one_hot(labels - 1, self.table.shape[0]) @ self.table[...]


class PosHae(HistoryMethod):
    TURNS = 11

    def inputs(self, window: Text, question: Ids, history: History) -> Int[np.ndarray, " tokens"]:
        """0 outside the passage, 1 in no answer, and 1 + n in the answer of n turns ago."""
        labels = (window.sources >= 0).astype(np.int32)
        for ago, turn in reversed(list(enumerate(history, start=1))):
            if turn.span:
                first, last = turn.span
                labels[(first <= window.sources) & (window.sources <= last)] = 1 + ago
        return labels

    def layer(self, width: int, dtype: DTypeLike, rngs: nnx.Rngs) -> HistoryLayer:
        assert self.turns
        return LabelEmbedding(1 + self.turns, width)


class Hae(PosHae):
    TURNS = 6

    def inputs(self, window: Text, question: Ids, history: History) -> Int[np.ndarray, " tokens"]:
        return np.minimum(super().inputs(window, question, history), 2)

    def layer(self, width: int, dtype: DTypeLike, rngs: nnx.Rngs) -> HistoryLayer:
        return LabelEmbedding(2, width)
