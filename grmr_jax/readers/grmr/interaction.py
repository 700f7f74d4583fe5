"""GRMR's interaction layer (Eq. 4-7), in which the passage is read for one question."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from grmr_jax.layers.attention import Mixture, attend, masked_softmax, similarity
from grmr_jax.layers.birnn import BiRNN
from grmr_jax.layers.linear import split_key, uniform
from grmr_jax.layers.products import product
from grmr_jax.memory.rule import Encoded
from grmr_jax.readers.grmr.inputs import Passage, Question

MATCH_FEATURES = 3
# An LSTM with half-shut gates passes on a quarter of its input. After three of them, the memory
# would be far fainter than the encoder's output, with which Eq. 3 blends it.
OPENING = 1.0


class Interaction(nnx.Module):
    def __init__(
        self,
        width: int,
        word_width: int,
        birnn: Callable[..., BiRNN],
        *,
        projected: bool,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ) -> None:
        self.dtype = dtype
        self.match_rnn = birnn([width + MATCH_FEATURES, word_width], opening=OPENING)
        self.fuse_rnn = birnn([width, width], opening=OPENING)
        self.memory_rnn = birnn([2 * width, width], opening=OPENING)
        self.projection = uniform((4 * width, width), 4 * width, rngs) if projected else None

    def __call__(
        self,
        recalled: Float[Array, "tokens width"],
        encoded_question: Encoded,
        passage: Passage,
        question: Question,
        *,
        key: PRNGKeyArray | None,
    ) -> Float[Array, "tokens width"]:
        mask, dtype, keys = passage.mask, self.dtype, split_key(key, 3)
        aligned = attend(passage.words, question.words, question.mask, dtype)  # Eq. 4
        matched = self.match_rnn(_join(recalled, question.matches), aligned, mask=mask, key=keys[0])
        attended = attend(matched, encoded_question.states, question.mask, dtype)  # Eq. 5
        fused = self.fuse_rnn(matched, attended, mask=mask, key=keys[1])
        layers = _join(attended.mixed(dtype), recalled, fused, matched)
        related = Mixture(self._self_attention(layers, mask), fused).mixed(dtype)  # Eq. 6
        return self.memory_rnn(_join(related, fused), attended, mask=mask, key=keys[2])  # Eq. 7

    def _self_attention(
        self, layers: Float[Array, "tokens layers"], mask: Bool[Array, " tokens"]
    ) -> Float[Array, "tokens tokens"]:
        if self.projection is not None:
            # Raw dot products put nearly all of a token's weight on itself.
            layers = jax.nn.relu(product("tl,lw->tw", layers, self.projection[...], self.dtype))
            mask = mask & ~jnp.eye(mask.size, dtype=bool)
        return masked_softmax(similarity(layers, self.dtype), mask)


def _join(*parts: Array) -> Float[Array, "tokens width"]:
    return jnp.concatenate(parts, axis=-1)
