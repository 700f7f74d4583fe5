"""The scan reader: at each turn a memory chooses where to look, and a transformer reads there.

Every method but `__call__` is written for one conversation. It is training where a key is given.
"""

from collections.abc import Mapping
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from grmr_jax.data.conversations import Kind
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.linear import split_key
from grmr_jax.layers.pointer import Logits
from grmr_jax.layers.selection import Selection, best_in_order
from grmr_jax.layers.span_reader import SpanReader
from grmr_jax.layers.transformer import Execution
from grmr_jax.memory.feedback import WithFeedback
from grmr_jax.memory.rule import Encoded, Traces, keyed
from grmr_jax.memory.rules import find_rule
from grmr_jax.readers.scan import hearing, history
from grmr_jax.readers.scan.bridge import Bridge
from grmr_jax.readers.scan.config import ScanConfig
from grmr_jax.readers.scan.history import MARKS, ROLES, Prompt
from grmr_jax.readers.scan.inputs import Choosing, History, Inputs, KeptReading, Passage, Question
from grmr_jax.readers.scan.router import (
    Router,
    meanings,
    routing_loss,
    weighed,
    with_evidence,
    worth,
)
from grmr_jax.readers.turns import scan_turns, turn_keys
from grmr_jax.text.encoders import Architecture
from grmr_jax.text.pieces import Frame, Ids

Key = PRNGKeyArray | None
Outputs = tuple[Logits, Traces]


class Indexed(NamedTuple):
    """All that is computed once for a passage. None of it compares two tokens."""

    passage: Passage
    words: Float[Array, "tokens meaning"]
    encoded: Encoded


class Carry(NamedTuple):
    memory: Any  # The rule's.
    history: History


class ScanReader(SpanReader):
    def __init__(
        self,
        config: ScanConfig,
        sizes: Architecture,
        frame: Frame,
        kind_words: Mapping[Kind, Ids],
        *,
        dialog_acts: bool,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ) -> None:
        run = Execution(dtype, config.dropout, adapter_rank=config.adapters)
        super().__init__(sizes, run, dialog_acts=dialog_acts, rngs=rngs)
        width = config.memory_width
        rule = find_rule(config.memory, config.memory_settings)(width, rngs=rngs)
        self.feedback, self.hears = config.rule_feedback, config.heard("gold") is not None
        self.rule = rule if self.feedback == "none" else WithFeedback(rule, width, rngs=rngs)
        self.bridge = Bridge(
            sizes.width, self.reading_width(sizes), width, tells_answers=self.hears, rngs=rngs
        )
        self.router = Router(sizes.width, width, rngs=rngs)
        # These start at zero, so that the encoder first reads as it was taught to.
        self.roles = nnx.Param(jnp.zeros((ROLES, sizes.width)))
        self.notes = nnx.Param(jnp.zeros((MARKS + width + 1, sizes.width)))
        self.frame = tuple(tuple(ids.tolist()) for ids in frame)
        self.kind_words = tuple(tuple(ids.tolist()) for ids in kind_words.values())
        self.kept_tokens, self.history_tokens = config.kept_tokens, config.history_tokens
        self.positions = config.positions
        self.training_tokens = config.training_tokens or config.kept_tokens
        self.shows_marks, self.own_answers = config.marks, config.own_answers
        self.router_weight, self.remat = config.router_weight, config.remat

    def reading_width(self, sizes: Architecture) -> int:
        return sizes.width

    def __call__(self, batch: Inputs, keys: Key = None) -> Outputs:
        """Logits and traces for every turn of every conversation, each with a key of its own."""
        return jax.vmap(partial(self.converse, live=batch.asked.any(axis=0)))(batch, keys)

    def converse(self, inputs: Inputs, key: Key, *, live: Bool[Array, " turns"]) -> Outputs:
        indexed, memory = self.begin(inputs.passage)
        turn = partial(self.turn, indexed, inputs.choosing)
        turns = inputs.questions, turn_keys(key, live)
        return scan_turns(turn, Carry(memory, inputs.earlier), turns, live, self.remat)

    def begin(self, passage: Passage) -> tuple[Indexed, Any]:
        """The indexed passage, and the rule's memory before the first question."""
        embedded = self.encoder.embed(passage.ids)
        encoded = self.bridge.words(embedded, passage.mask)
        return Indexed(passage, meanings(embedded), encoded), self.rule.start(encoded)

    def turn(
        self,
        indexed: Indexed,
        choosing: Choosing,
        carry: Carry,
        question: Question,
        key: Key = None,
    ) -> tuple[Carry, Outputs]:
        """Answer one question, and give the carry for the next."""
        (passage, _, encoded), (memory, earlier) = indexed, carry
        reading_key, hearing_key = split_key(key, 2)
        asked = self.bridge.words(self.encoder.embed(question.text.ids), question.text.mask)
        recalled = keyed(self.rule.read, key)(memory, encoded, asked) - encoded.states
        reading, chances = self.look(indexed, earlier, question, asked, recalled, reading_key)
        kept, logits = reading.kept, reading.logits

        read = self.bridge.reading(encoded, reading)
        memory = keyed(self.rule.write, key)(memory, read, asked)
        logits = logits._replace(kinds=logits.kinds + self.bridge.kinds(self.rule.query(memory)))

        own = hearing.own_answer(logits, kept, passage, choosing, self.kind_words)
        heard = hearing.heard(own, question, self.own_answers, hearing_key)
        logits = _over_the_passage(logits, kept, passage)
        if self.hears:
            told = hearing.as_logits(heard, logits) if self.feedback == "gold" else logits
            memory = self.rule.observe(memory, told)

        traces = self.rule.traces(memory)
        loss = traces.get("loss", 0) + routing_loss(chances, passage, question.evidence)
        traces |= {"loss": loss, "read": logits.start > MASKED}
        return Carry(memory, history.extended(earlier, question.text, heard)), (logits, traces)

    def look(
        self,
        indexed: Indexed,
        earlier: History,
        question: Question,
        asked: Encoded,
        recalled: Float[Array, "tokens memory_width"],
        key: Key,
    ) -> tuple[KeptReading, Float[Array, " sentences"]]:
        """Choose where to read, and read there. The router's log chances come second."""
        passage = indexed.passage
        prompt = history.prompt(earlier, question.text, self.history_tokens)
        marks = history.marks(earlier, jnp.arange(passage.ids.shape[0])) * self.shows_marks
        sought = meanings(self.encoder.embed(prompt.ids))
        chances = self.router(passage, indexed.words, prompt, sought, marks, recalled)
        kept = self.keep(chances, passage, None if key is None else question.evidence)
        notes = jnp.hstack([marks[kept.places], recalled[kept.places]])
        reading = self.read(prompt, passage, kept, notes, key)
        if key is None:  # In training the evidence is kept whatever the router makes of it.
            prior = chances[passage.sentences[kept.places]] - chances.max()
            reading = reading._replace(logits=weighed(reading.logits, self.router_weight * prior))
        return reading, chances

    def keep(
        self,
        chances: Float[Array, " sentences"],
        passage: Passage,
        evidence: Int[Array, "2"] | None,
    ) -> Selection:
        worths = worth(jax.lax.stop_gradient(chances), passage)
        count, tokens = self.kept_tokens, passage.ids.shape[0]
        if evidence is not None:
            worths, count = with_evidence(worths, passage, evidence), self.training_tokens
        if not jax.export.is_symbolic_dim(tokens):
            count = min(count, tokens)
        return best_in_order(worths, count)

    def read(
        self,
        prompt: Prompt,
        passage: Passage,
        kept: Selection,
        notes: Float[Array, "kept notes"],
        key: Key,
    ) -> KeptReading:
        embed = self.encoder.embed
        after_a_gap = jnp.diff(kept.places, prepend=-1) > 1
        notes = jnp.hstack([notes, after_a_gap[:, None]])
        before, between, after = ((embed(jnp.array(x)), jnp.ones(len(x), bool)) for x in self.frame)
        said = embed(prompt.ids) + prompt.roles @ self.roles[...], prompt.mask
        text = embed(passage.ids[kept.places]) + notes @ self.notes[...], kept.mask
        embedded, mask = map(jnp.concatenate, zip(before, said, between, text, after, strict=True))

        start = mask.size - len(after[1]) - kept.mask.size
        segments = (jnp.arange(mask.size) >= start).astype(jnp.int32)
        places = jnp.cumsum(mask.astype(jnp.int32)) - 1
        if self.positions:  # A longer text is squeezed into them.
            last = self.positions - 1
            places = places * last / jnp.maximum(places[-1], last)
        states = self.encoder(embedded, segments, mask, places, key=key)
        logits = jax.tree.map(itemgetter(0), self.point(states, mask))
        part = slice(start, start + kept.mask.size)
        logits = logits._replace(start=logits.start[part], end=logits.end[part])
        return KeptReading(kept, states[part], states[0], logits)


def _over_the_passage(logits: Logits, kept: Selection, passage: Passage) -> Logits:
    """A token that wasn't read can't be the answer."""
    unread = jnp.full(passage.ids.shape, MASKED)
    return logits._replace(start=kept.into(unread, logits.start), end=kept.into(unread, logits.end))
