"""The Gated Recurrent Memory Reader: encode the passage once, then scan over the turns.

The comments give the paper's symbols. Eq. 3 and 8 are the memory rule, in memory/gated.py.
Every method but `__call__` is written for one conversation. Dropout is on where a key is given.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from grmr_jax.layers.attention import Mixture, Pool, attend, masked_softmax, similarity
from grmr_jax.layers.birnn import BiRNN, Loop
from grmr_jax.layers.linear import split_key, uniform
from grmr_jax.layers.pointer import Logits, Pointer
from grmr_jax.layers.products import product
from grmr_jax.layers.transformer import Execution, Transformer
from grmr_jax.memory.feedback import WithFeedback, gold_logits
from grmr_jax.memory.rule import Encoded, Traces, keyed
from grmr_jax.memory.rules import find_rule
from grmr_jax.readers.grmr.config import FeatureSpec, GrmrConfig
from grmr_jax.readers.grmr.context import LayerMix
from grmr_jax.readers.grmr.inputs import EncoderWindows, Inputs, Passage, Question
from grmr_jax.readers.turns import Remat, scan_turns, turn_keys

MATCH_FEATURES = 3
ENCODER_DROPOUT = 0.1
# An LSTM with half-shut gates passes on a quarter of its input. After three of them, the memory
# would start far fainter than the encoder's output, with which Eq. 3 blends it.
OPENING = 1.0

Key = PRNGKeyArray | None
States = Float[Array, "tokens width"]
Outputs = tuple[Logits, Traces]


class Grmr(nnx.Module):
    def __init__(
        self,
        config: GrmrConfig,
        features: FeatureSpec,
        *,
        dialog_acts: bool,
        dtype: DTypeLike,
        loop: Loop = 1,
        accelerator_bytes: int | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        """`accelerator_bytes` is the memory of one device, and None on a CPU."""
        width, word_width = config.rule_width, features.word_width
        birnn = partial(
            BiRNN,
            cell=config.cell,
            hidden=config.hidden,
            dropout=config.dropout,
            dtype=dtype,
            loop=loop,
            rngs=rngs,
        )
        sizes = features.encoder and features.encoder.architecture
        context = [sizes.width] if sizes else []
        self.pos = nnx.Embed(len(features.pos_tags), config.pos_width, rngs=rngs)
        self.ner = nnx.Embed(len(features.ner_tags), config.ner_width, rngs=rngs)
        self.passage_rnn = birnn([word_width + config.pos_width + config.ner_width, *context])
        self.question_rnn = birnn([word_width, *context])
        self.passage_pool = Pool(width, rngs=rngs)
        self.question_pool = Pool(width, rngs=rngs)
        rule = find_rule(config.memory, config.memory_settings)(width, rngs=rngs)
        self.rule = rule if config.feedback == "none" else WithFeedback(rule, width, rngs=rngs)
        projected = config.self_attention == "projected"
        self.interact = Interaction(width, word_width, birnn, projected, dtype, rngs)
        self.answer = Pointer(width, dialog_acts=dialog_acts, rngs=rngs)
        run = Execution(dtype, ENCODER_DROPOUT, adapter_rank=config.adapters)
        self.encoder = sizes and Transformer(sizes, run, rngs=rngs)
        self.mix = sizes and LayerMix(sizes.layers, frozen=not config.encoder_rate)
        self.points_with_memory, self.remat = config.pointer_query == "memory", config.remat
        self.hidden, self.spare_bytes = config.hidden, (accelerator_bytes or 0) // 3

    def __call__(self, batch: Inputs, keys: Key = None, *, with_memory: bool = False) -> Outputs:
        """Logits and traces for every turn of every conversation, each with a key of its own.

        `with_memory` adds the memory after each turn to the traces, under the name "memory".
        """
        live = batch.asked.any(axis=0)
        one = partial(self.converse, live=live, remat=self._remat(batch), with_memory=with_memory)
        return jax.vmap(one)(batch, keys)

    def converse(
        self,
        inputs: Inputs,
        key: Key,
        *,
        live: Bool[Array, " turns"],
        remat: Remat,
        with_memory: bool,
    ) -> Outputs:
        """Eq. 1: each answer depends on the passage, and on the questions up to its own."""
        passage, questions, _ = inputs
        passage_key, question_key, turn_key = split_key(key, 3)
        encoded, memory = self.begin(passage, passage_key)
        # A question's encoding needs no memory, so all are encoded at once, outside the scan.
        asked = jax.vmap(self.encode_question)(questions, turn_keys(question_key, live))
        turn = partial(self.turn, passage, encoded, with_memory=with_memory)
        turns = questions, asked, turn_keys(turn_key, live)
        return scan_turns(turn, memory, turns, live, remat)

    def begin(self, passage: Passage, key: Key = None) -> tuple[Encoded, Any]:
        """The encoded passage, and the memory before the first question."""
        embedded = jnp.hstack([passage.words, self.pos(passage.pos), self.ner(passage.ner)])
        context = self._context(passage.pieces, key)
        states = self.passage_rnn(embedded, *context, mask=passage.mask, key=key)  # e^P
        encoded = Encoded(states, self.passage_pool(states, passage.mask), passage.mask)
        return encoded, self.rule.start(encoded)

    def encode_question(self, question: Question, key: Key = None) -> Encoded:
        context = self._context(question.pieces, key)
        states = self.question_rnn(question.words, *context, mask=question.mask, key=key)  # c^Q
        summary = self.question_pool(states, question.mask)  # c^qsum, Eq. 2
        return Encoded(states, summary, question.mask)

    def turn(
        self,
        passage: Passage,
        encoded: Encoded,
        memory: Any,
        question: Question,
        asked: Encoded,
        key: Key = None,
        *,
        with_memory: bool = False,
    ) -> tuple[Any, Outputs]:
        """Answer one question, and give the memory for the next."""
        recalled = keyed(self.rule.read, key)(memory, encoded, asked)  # c^P, Eq. 3
        states = self.interact(recalled, asked, passage, question, key)  # The new c^P, Eq. 4-7
        read = Encoded(states, self.passage_pool(states, passage.mask), passage.mask)  # c^psum
        memory = keyed(self.rule.write, key)(memory, read, asked)  # Eq. 8
        history = self.rule.query(memory)  # h^qsum
        pointing = history if self.points_with_memory else asked.summary
        logits = self.answer(*read, pointing=pointing, query=history)  # Eq. 9

        heard = logits if question.answer is None else gold_logits(logits, question.answer)
        memory = self.rule.observe(memory, heard)
        traces = self.rule.traces(memory) | ({"memory": memory} if with_memory else {})
        return memory, (logits, traces)

    def ask(
        self, passage: Passage, encoded: Encoded, memory: Any, question: Question
    ) -> tuple[Any, Outputs]:
        """One step of the scan, for a question that comes by itself."""
        return self.turn(passage, encoded, memory, question, self.encode_question(question))

    def _remat(self, batch: Inputs) -> Remat:
        """Storing a turn spares a third of its token loops, which are an accelerator's limit."""
        if self.remat != "auto":
            return self.remat
        tokens = batch.passage.mask.shape[1]
        # Generous measures of a token's states and of its row of self-attention.
        stored = batch.asked.size * tokens * (800 * self.hidden + 24 * tokens)
        return "none" if stored <= self.spare_bytes else "turn"

    def _context(self, pieces: EncoderWindows | None, key: Key) -> list[Array]:
        """A pretrained encoder's states, if there is one. The paper has none."""
        if not (self.encoder and self.mix and pieces):
            return []
        return [self.mix(self.encoder, pieces, None if key is None else jax.random.fold_in(key, 2))]


class Interaction(nnx.Module):
    """Eq. 4-7, in which the passage is read for one question."""

    def __init__(
        self,
        width: int,
        word_width: int,
        birnn: Callable[..., BiRNN],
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
        self, recalled: States, asked: Encoded, passage: Passage, question: Question, key: Key
    ) -> States:
        mask, dtype, keys = passage.mask, self.dtype, split_key(key, 3)
        aligned = attend(passage.words, question.words, question.mask, dtype)  # e^match, Eq. 4
        marked = jnp.hstack([recalled, question.matches])
        matched = self.match_rnn(marked, aligned, mask=mask, key=keys[0])  # c-bar^P

        attended = attend(matched, asked.states, question.mask, dtype)  # h^att, Eq. 5
        fused = self.fuse_rnn(matched, attended, mask=mask, key=keys[1])  # c-tilde^P

        layers = jnp.hstack([attended.mixed(dtype), recalled, fused, matched])
        related = Mixture(self._self_attention(layers, mask), fused).mixed(dtype)  # h^self, Eq. 6
        joined = jnp.hstack([related, fused])
        return self.memory_rnn(joined, attended, mask=mask, key=keys[2])  # c^P, Eq. 7

    def _self_attention(
        self, layers: Float[Array, "tokens layers"], mask: Bool[Array, " tokens"]
    ) -> Float[Array, "tokens tokens"]:
        if self.projection is not None:
            # Raw dot products put nearly all of a token's weight on itself.
            layers = jax.nn.relu(product("tl,lw->tw", layers, self.projection[...], self.dtype))
            mask = mask & ~jnp.eye(mask.size, dtype=bool)
        return masked_softmax(similarity(layers, self.dtype), mask)
