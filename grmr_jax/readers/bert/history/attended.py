"""Att_PHQA and Att_PHA: word-level attention (Eq. 1-3) to the history as one sequence."""

from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from grmr_jax.layers.attention import Mixture, masked_softmax
from grmr_jax.layers.products import product
from grmr_jax.readers.bert.config import BertConfig
from grmr_jax.readers.bert.history.method import (
    Embed,
    History,
    HistoryLayer,
    HistoryMethod,
    Text,
    join,
)
from grmr_jax.text.pieces import Ids

# The first trace of D. A word then scores about 11 against itself, and about 2 against others.
SHARPNESS = 28
PADDING_SCORE = 3.5  # Between the two.


class PaddedHistory(NamedTuple):
    ids: Int[np.ndarray, "turns words"]
    mask: Bool[np.ndarray, "turns words"]

    @classmethod
    def of(cls, sequences: list[Ids], turns: int, words: int) -> Self:
        """A sequence that is too long loses its end."""
        padded = cls(np.zeros((turns, words), np.int32), np.zeros((turns, words), bool))
        for turn, ids in enumerate(sequences):
            padded.ids[turn, : len(ids)], padded.mask[turn, : len(ids)] = ids[:words], True
        return padded


class Relevance(nnx.Module):
    """Eq. 1. From the start, a word attends mostly to itself where the history holds it."""

    def __init__(self, config: BertConfig, width: int, dtype: DTypeLike, rngs: nnx.Rngs) -> None:
        hidden = config.attention_width
        self.dtype, self.normalises = dtype, config.attention_inputs == "normalised"
        # Large weights for inputs of length 1. Small ones would be overwritten by a few updates.
        self.projection = nnx.Param(jax.random.normal(rngs.params(), (width, hidden)))  # U
        self.diagonal = nnx.Param(jnp.ones(hidden) * SHARPNESS / hidden)  # D

    def __call__(
        self, words: Float[Array, "tokens width"], history: Float[Array, "words width"]
    ) -> Float[Array, "tokens words"]:
        queries, keys = self._project(words), self._project(history)
        return product("td,md->tm", queries * self.diagonal[...], keys, self.dtype)

    def _project(self, embedded: Float[Array, "tokens width"]) -> Float[Array, "tokens hidden"]:
        if self.normalises:
            centred = embedded - embedded.mean(axis=-1, keepdims=True)
            embedded = centred * jax.lax.rsqrt((centred**2).sum(axis=-1, keepdims=True) + 1e-6)
        return jnp.tanh(product("tw,wd->td", embedded, self.projection[...], self.dtype))


def phrase_scores(
    scores: Float[Array, "tokens turns words"], length: int
) -> Float[Array, "tokens turns words"]:
    """Two words match only as well as the worst pair in the phrases that end with them."""
    for _ in range(length - 1):
        before = jnp.pad(scores, ((1, 0), (0, 0), (1, 0)))[:-1, :, :-1]
        scores = jnp.minimum(scores, before)
    return scores


class WordAttention(HistoryLayer):
    """Eq. 1-3. The padding has an embedding of its own, which starts at zero.

    A word that is in the history attends to itself there, and any other mostly to the padding.
    Without it, the weights of both would sum to one, and their features would look alike.
    """

    def __init__(self, config: BertConfig, width: int, dtype: DTypeLike, rngs: nnx.Rngs) -> None:
        self.dtype, self.phrase_tokens = dtype, config.phrase_tokens
        self.relevance = Relevance(config, width, dtype, rngs)
        self.padding = nnx.Param(jnp.zeros(width)) if config.history_padding == "attended" else None

    def __call__(
        self,
        words: Float[Array, "tokens width"],
        inputs: Any,
        embed: Embed,
        key: PRNGKeyArray | None,
    ) -> Float[Array, "tokens width"]:
        _scores, weights, history = self.attend(words, inputs, embed)
        return Mixture(weights, history).mixed(self.dtype)  # Eq. 3

    def attend(
        self, words: Float[Array, "tokens width"], padded: PaddedHistory, embed: Embed
    ) -> tuple[
        Float[Array, "tokens words"], Float[Array, "tokens words"], Float[Array, "words width"]
    ]:
        """The scores and weights of the words of all turns, and their embeddings."""
        turns, length = padded.mask.shape
        history, is_word = embed(jnp.ravel(padded.ids)), jnp.ravel(padded.mask)
        scores = self.relevance(words, history)  # Eq. 1
        by_turn = scores.reshape(-1, turns, length)
        scores = phrase_scores(by_turn, self.phrase_tokens).reshape(scores.shape)
        if self.padding is None:
            return scores, masked_softmax(scores, is_word), history
        # Eq. 5 averages over the turns, which would slow this vector's learning as many times.
        history = jnp.where(is_word[:, None], history, turns * self.padding[...])
        in_a_turn = jnp.repeat(jnp.any(padded.mask, axis=-1), length)
        weights = masked_softmax(jnp.where(is_word, scores, PADDING_SCORE), in_a_turn)  # Eq. 2
        return scores, weights, history


class AttPhqa(HistoryMethod):
    TURNS: ClassVar[int | None] = 2

    def inputs(self, window: Text, question: Ids, history: History) -> PaddedHistory:
        return self.padded(question, history)

    def padded(self, question: Ids, history: History) -> PaddedHistory:
        return PaddedHistory.of([join([question, *self._earlier(history)])], 1, self.config.window)

    def cut_by(self, question: Ids, history: History) -> str | None:
        length = len(question) + sum(map(len, self._earlier(history)))
        return "model.window" if length > self.config.window else None

    def layer(self, width: int, dtype: DTypeLike, rngs: nnx.Rngs) -> HistoryLayer:
        return WordAttention(self.config, width, dtype, rngs)

    def _earlier(self, history: History) -> list[Ids]:
        return [join([turn.question, turn.answer]) for turn in history]


class AttPha(AttPhqa):
    TURNS = None

    def _earlier(self, history: History) -> list[Ids]:
        return [turn.answer for turn in history]
