"""Where to look: a score for each sentence, from a network far smaller than the encoder."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.linear import Linear
from grmr_jax.layers.pointer import Logits
from grmr_jax.layers.products import product
from grmr_jax.readers.scan.history import MARKS, ROLES, Prompt
from grmr_jax.readers.scan.inputs import Passage

HIDDEN, LAYERS = 32, 2
MEANING = 256  # Words are compared by this many features of their embeddings.
LIKENESSES = 0.2, 0.45  # The cosines above which two words are related, and nearly the same.
RECALLED = 8  # The features that it takes from a memory rule.
CONTEXT = 0.1  # A sentence is kept for this share of its neighbours' chances too.


def meanings(embedded: Float[Array, "tokens width"]) -> Float[Array, "tokens meaning"]:
    part = embedded[:, :MEANING]
    return part * jax.lax.rsqrt(jnp.square(part).sum(axis=1, keepdims=True) + 1e-12)


class Router(nnx.Module):
    def __init__(self, meaning: int, memory_width: int, *, rngs: nnx.Rngs) -> None:
        cues = 2 * ROLES * len(LIKENESSES) + MARKS + RECALLED + 1
        self.importance = Linear(min(meaning, MEANING), 1, rngs=rngs)
        self.recall = nnx.Param(jnp.zeros((memory_width, RECALLED)))
        self.cues = Linear(cues, HIDDEN, rngs=rngs)
        self.layers = nnx.List([Linear(3 * HIDDEN, HIDDEN, rngs=rngs) for _ in range(LAYERS)])
        self.score = Linear(HIDDEN + cues, 1, rngs=rngs)

    def __call__(
        self,
        passage: Passage,
        words: Float[Array, "tokens meaning"],
        prompt: Prompt,
        asked: Float[Array, "pieces meaning"],
        marks: Float[Array, "tokens marks"],
        recalled: Float[Array, "tokens memory_width"],
    ) -> Float[Array, " sentences"]:
        """For each sentence, the log of the chance that one given token of it is the evidence."""
        lengths = jnp.maximum(passage.lengths, 1)[:, None].astype(jnp.float32)
        real = (passage.lengths > 0)[:, None]
        remembered = _by_sentence(passage, jnp.hstack([marks, recalled @ self.recall[...]]))
        matches = self._matches(passage, words, prompt, asked)
        cues = jnp.hstack([matches, _squashed(remembered), jnp.log(lengths / 16)])
        states = self.cues(cues)
        for layer in self.layers:
            states += layer(*_with_neighbours(jax.nn.relu(states) * real))
        scores = jnp.where(real, self.score(jax.nn.relu(states), cues), MASKED)
        return jax.nn.log_softmax(scores[:, 0]) - jnp.log(lengths[:, 0])

    def _matches(
        self,
        passage: Passage,
        words: Float[Array, "tokens meaning"],
        prompt: Prompt,
        asked: Float[Array, "pieces meaning"],
    ) -> Float[Array, "sentences matches"]:
        """How many words of each role a sentence has. As in BM25, a rare word counts for more."""
        cosines = product("tm,pm->tp", words, asked, jnp.float32)
        weights = prompt.roles * jax.nn.sigmoid(self.importance(asked))
        sentences, matches = (passage.lengths > 0).astype(jnp.float32).sum(), []
        for least in LIKENESSES:
            alike = jnp.square(jax.nn.relu(cosines - least) / (1 - least))
            found = jnp.tanh(3 * _by_sentence(passage, alike))
            spread = found.sum(axis=0)
            rarity = jnp.log((sentences + 1) / (spread + 0.5))
            matches += [(found * rarity) @ weights, (found / (spread + 0.5)) @ weights]
        return jnp.hstack(matches)


def worth(chances: Float[Array, " sentences"], passage: Passage) -> Float[Array, " tokens"]:
    """What each token is worth reading, from the router's log chances."""
    before, own, after = _with_neighbours(jnp.exp(chances))
    return jnp.where(passage.mask, (own + CONTEXT * (before + after))[passage.sentences], MASKED)


def with_evidence(
    worths: Float[Array, " tokens"], passage: Passage, evidence: Int[Array, "2"]
) -> Float[Array, " tokens"]:
    """So that the evidence is kept: its two ends in any case, then the rest, then its sentences."""
    tokens, (first, last) = jnp.arange(worths.size), (evidence[0], evidence[1] - 1)
    sentences = passage.sentences
    around = (sentences[first] <= sentences) & (sentences <= sentences[last])
    inside, ends = (first <= tokens) & (tokens <= last), (tokens == first) | (tokens == last)
    return jnp.where(passage.mask & around & (first <= last), 2.0 + inside + ends, worths)


def weighed(logits: Logits, prior: Float[Array, " kept"]) -> Logits:
    """With the router's view of where an answer starts, since it has seen all sentences."""
    return logits._replace(start=jnp.where(logits.start > MASKED, logits.start + prior, MASKED))


def routing_loss(
    chances: Float[Array, " sentences"], passage: Passage, evidence: Int[Array, "2"]
) -> Float[Array, ""]:
    tokens = jnp.arange(passage.mask.shape[0])
    inside = (evidence[0] <= tokens) & (tokens < evidence[1])
    return -jnp.sum(chances[passage.sentences], where=inside) / jnp.maximum(inside.sum(), 1)


def _by_sentence(
    passage: Passage, values: Float[Array, "tokens width"]
) -> Float[Array, "sentences width"]:
    real = values * passage.mask[:, None]
    return jax.ops.segment_sum(real, passage.sentences, passage.lengths.shape[0])


def _squashed(sums: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.tanh(sums) + sums / 16


def _with_neighbours(rows: Float[Array, "sentences ..."]) -> tuple[Array, Array, Array]:
    edge = jnp.zeros_like(rows[:1])
    return jnp.concatenate([edge, rows[:-1]]), rows, jnp.concatenate([rows[1:], edge])
