"""The impression feature (Eq. 1-9): attention to the history's words, and then to its turns."""

import zlib

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from grmr_jax import limits
from grmr_jax.layers.attention import Mixture, masked_softmax
from grmr_jax.layers.linear import uniform
from grmr_jax.readers.bert.config import BertConfig
from grmr_jax.readers.bert.history.attended import PaddedHistory, WordAttention
from grmr_jax.readers.bert.history.method import (
    Embed,
    History,
    HistoryLayer,
    HistoryMethod,
    Text,
    join,
)
from grmr_jax.text.pieces import Ids, PieceTokenizer

EPSILON = 0.001


class Impression(WordAttention):
    def __init__(
        self, config: BertConfig, turns: int, width: int, dtype: DTypeLike, rngs: nnx.Rngs
    ) -> None:
        super().__init__(config, width, dtype, rngs)
        self.selection, self.selected = config.selection, config.selected_turns
        self.turn_scorer = uniform((width,), width, rngs)  # The D of Eq. 4.
        self.ages = nnx.Param(jnp.zeros((turns, width))) if config.turn_ages else None

    def __call__(
        self,
        words: Float[Array, "tokens width"],
        inputs: tuple[PaddedHistory, Array],
        embed: Embed,
        key: PRNGKeyArray | None,
    ) -> Float[Array, "tokens width"]:
        padded, seed = inputs
        flat_scores, flat_weights, history = self.attend(words, padded, embed)  # Eq. 1 and 2
        mask = jnp.asarray(padded.mask)
        scores, weights = (each.reshape(-1, *mask.shape) for each in (flat_scores, flat_weights))
        weights *= self._kernel(scores, mask, jax.random.key(seed) if key is None else key)  # Eq. 8
        if self.ages is not None:  # Scaled as the padding is.
            ages = jnp.repeat(len(mask) * self.ages[...], mask.shape[1], axis=0)
            history += ages * mask.reshape(-1, 1)
        # Eq. 4 and 5 are linear in the sums of Eq. 9, so those are never formed turn by turn.
        word_scores = (history @ self.turn_scorer[...]).reshape(mask.shape)
        turn_weights = masked_softmax((weights * word_scores).sum(-1), mask.any(-1))  # Eq. 4
        weights *= turn_weights[..., None]
        return Mixture(weights.reshape(flat_scores.shape), history).mixed(self.dtype)  # Eq. 5

    def _kernel(
        self,
        scores: Float[Array, "tokens turns words"],
        mask: Bool[Array, "turns words"],
        key: PRNGKeyArray,
    ) -> Float[Array, "#tokens #turns #words"]:
        if self.selection == "off":
            return jnp.ones((1, 1, 1))
        if self.selection == "random":
            return jnp.where(jax.random.bernoulli(key, 0.5, scores.shape), 1, EPSILON)
        totals = jnp.where(mask.any(-1), scores.sum(-1, where=mask), -jnp.inf)  # Eq. 6
        ranks = jnp.argsort(-totals).argsort()
        return jnp.where(ranks < self.selected, 1, EPSILON)[..., None]  # Eq. 7


class ImpFeat(HistoryMethod):
    TURNS = 4

    def __init__(self, config: BertConfig, tokenizer: PieceTokenizer) -> None:
        super().__init__(config, tokenizer)
        size = (self.turns or 0) * config.turn_tokens
        limits.HISTORY.check(size, "A history of model.history_turns times model.turn_tokens")

    def inputs(
        self, window: Text, question: Ids, history: History
    ) -> tuple[PaddedHistory, np.uint32]:
        """The seed serves random selection in evaluation, where a model is given no key."""
        turns = (part for turn in history for part in (turn.question, turn.answer))
        return self.padded(question, history), np.uint32(
            zlib.crc32(join([question, *turns]).tobytes())
        )

    def padded(self, question: Ids, history: History) -> PaddedHistory:
        assert self.turns
        turns = [join([turn.question, turn.answer]) for turn in history]
        return PaddedHistory.of(turns, self.turns, self.config.turn_tokens)

    def cut_by(self, question: Ids, history: History) -> str | None:
        longest = max((len(turn.question) + len(turn.answer) for turn in history), default=0)
        return "model.turn_tokens" if longest > self.config.turn_tokens else None

    def layer(self, width: int, dtype: DTypeLike, rngs: nnx.Rngs) -> HistoryLayer:
        assert self.turns
        return Impression(self.config, self.turns, width, dtype, rngs)
