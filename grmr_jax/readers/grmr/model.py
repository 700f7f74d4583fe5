"""The Gated Recurrent Memory Reader: encode the passage once, then scan over the turns.

Every method but `__call__` is written for one conversation. Dropout is on where a key is given.
"""

import re
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, PRNGKeyArray

from grmr_jax.layers.attention import Pool
from grmr_jax.layers.birnn import BiRNN
from grmr_jax.layers.linear import split_key
from grmr_jax.layers.pointer import Logits, Pointer
from grmr_jax.layers.transformer import Execution, Transformer
from grmr_jax.memory.feedback import WithFeedback, gold_logits
from grmr_jax.memory.rule import Encoded, Traces
from grmr_jax.memory.rules import find_rule
from grmr_jax.readers.grmr.config import FeatureSpec, GrmrConfig
from grmr_jax.readers.grmr.context import LayerMix
from grmr_jax.readers.grmr.inputs import Inputs, Passage, Pieces, Question
from grmr_jax.readers.grmr.interaction import Interaction
from grmr_jax.readers.grmr.turns import scan_turns

ENCODER_DROPOUT = 0.1
MAX_UNROLL = 128  # More would only take longer to compile.

Outputs = tuple[Logits, Traces]


class Grmr(nnx.Module):
    def __init__(
        self,
        config: GrmrConfig,
        features: FeatureSpec,
        *,
        dialog_acts: bool,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ) -> None:
        width, word_width = 2 * config.hidden, features.word_width
        birnn = partial(
            BiRNN,
            cell=config.cell,
            hidden=config.hidden,
            dropout=config.dropout,
            dtype=dtype,
            unroll=min(config.unroll, MAX_UNROLL),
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
        self.interact = Interaction(
            width, word_width, birnn, projected=projected, dtype=dtype, rngs=rngs
        )
        self.answer = Pointer(width, dialog_acts=dialog_acts, rngs=rngs)
        self.encoder = sizes and Transformer(sizes, Execution(dtype, ENCODER_DROPOUT), rngs=rngs)
        self.mix = sizes and LayerMix(sizes.layers, frozen=not config.tuning_rate)
        self.points_with_memory = config.pointer_query == "memory"
        self.remat = config.remat

    def __call__(self, batch: Inputs, keys: PRNGKeyArray | None = None) -> Outputs:
        """Logits and traces for every turn of every conversation, each with a key of its own."""
        return jax.vmap(partial(self.converse, live=batch.asked.any(axis=0)))(batch, keys)

    def converse(
        self, inputs: Inputs, key: PRNGKeyArray | None, *, live: Bool[Array, " turns"]
    ) -> Outputs:
        passage, questions, _ = inputs
        passage_key, question_keys, turn_keys = split_key(key, 3)
        encoded, memory = self.begin(passage, passage_key)
        # A question's encoding needs no memory, so all are encoded at once, outside the scan.
        encoded_questions = jax.vmap(self.encode_question)(questions, _each(question_keys, live))
        turns = questions, encoded_questions, _each(turn_keys, live)
        turn = partial(self.turn, passage, encoded)
        return scan_turns(turn, memory, turns, live, self.remat)  # Eq. 1

    def ask(
        self, passage: Passage, encoded: Encoded, memory: Any, question: Question
    ) -> tuple[Any, Outputs]:
        """One step of that scan, for a question that comes by itself."""
        return self.turn(passage, encoded, memory, question, self.encode_question(question))

    def begin(self, passage: Passage, key: PRNGKeyArray | None = None) -> tuple[Encoded, Any]:
        """The encoded passage, and the memory before the first question."""
        embedded = jnp.concatenate([passage.words, self.pos(passage.pos), self.ner(passage.ner)], 1)
        context = self._context(passage.pieces, key)
        states = self.passage_rnn(embedded, *context, mask=passage.mask, key=key)
        encoded = Encoded(states, self.passage_pool(states, passage.mask), passage.mask)
        return encoded, self.rule.start(encoded)

    def encode_question(self, question: Question, key: PRNGKeyArray | None = None) -> Encoded:
        context = self._context(question.pieces, key)
        states = self.question_rnn(question.words, *context, mask=question.mask, key=key)
        return Encoded(states, self.question_pool(states, question.mask), question.mask)  # Eq. 2

    def turn(
        self,
        passage: Passage,
        encoded: Encoded,
        memory: Any,
        question: Question,
        asked: Encoded,
        key: PRNGKeyArray | None = None,
    ) -> tuple[Any, Outputs]:
        """Answer one question, and give the memory for the next."""
        states = self.rule.read(memory, encoded, asked)  # Eq. 3
        states = self.interact(states, asked, passage, question, key=key)  # Eq. 4-7
        read = Encoded(states, self.passage_pool(states, passage.mask), passage.mask)
        memory = self.rule.write(memory, read, asked)  # Eq. 8
        query = self.rule.query(memory)
        pointing = query if self.points_with_memory else asked.summary
        logits = self.answer(*read, pointing=pointing, query=query)  # Eq. 9
        heard = logits if question.answer is None else gold_logits(logits, question.answer)
        memory = self.rule.observe(memory, heard)
        return memory, (logits, self.rule.traces(memory))

    def _context(self, pieces: Pieces | None, key: PRNGKeyArray | None) -> list[Array]:
        if not (self.encoder and self.mix and pieces):
            return []
        return [self.mix(self.encoder, pieces, None if key is None else jax.random.fold_in(key, 2))]


def birnn_part(weight: str) -> str | None:
    """The attribute of one of the model's own BiRNNs that a weight's name stands for."""
    found = re.match(r"(?:interact\.)?\w+_rnn\.(\w+)", weight)
    return found[1] if found else None


def _each(key: PRNGKeyArray | None, turns: Bool[Array, " turns"]) -> PRNGKeyArray | None:
    """A key for each turn, which doesn't depend on how many turns pad the batch."""
    if key is None:
        return None
    return jax.vmap(partial(jax.random.fold_in, key))(jnp.arange(len(turns)))
