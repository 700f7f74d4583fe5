"""The scan reader of the tracks: what a rule recalls goes straight into the pointer.

The reading is frozen and knows nothing of the history. It can so be computed once for all runs.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.linear import Linear
from grmr_jax.layers.pointer import Logits
from grmr_jax.memory.rule import Encoded
from grmr_jax.readers.scan import examples, history
from grmr_jax.readers.scan.config import ScanConfig
from grmr_jax.readers.scan.history import MARKS, Prompt
from grmr_jax.readers.scan.inputs import History, KeptReading, Passage, Question
from grmr_jax.readers.scan.model import Indexed, Key, ScanReader
from grmr_jax.readers.scan.router import Router, meanings
from grmr_jax.text.encoders import Architecture

FEATURES = 128  # Those of the encoder's states that a reading keeps, so that it is small on disk.
VIEWS = 3  # Of where the answer is: the encoder's start and end, and the second router's.
STEERING = "rule", "bridge", "guide", "steering"  # The layers that learn.


class SteeredReader(ScanReader):
    def __init__(
        self, config: ScanConfig, sizes: Architecture, *known: Any, rngs: nnx.Rngs, **options: Any
    ) -> None:
        super().__init__(config, sizes, *known, rngs=rngs, **options)
        self.memory_width = width = config.memory_width
        self.guide = Router(sizes.width, width, rngs=rngs)
        self.steering = Steering(width, rngs=rngs)

    def reading_width(self, sizes: Architecture) -> int:
        return min(sizes.width, FEATURES)

    def look(
        self,
        indexed: Indexed,
        earlier: History,
        question: Question,
        asked: Encoded,
        recalled: Float[Array, "tokens memory_width"],
        key: Key,
    ) -> tuple[KeptReading, Float[Array, " sentences"]]:
        """The frozen router has chosen the tokens. A second one weighs them with the memory."""
        passage = indexed.passage
        reading = question.reading or self.read_alone(passage, question, key is not None)
        kept, states, first, logits = reading
        chances = self._chances(self.guide, passage, indexed.words, question, recalled)
        prior = chances[passage.sentences[kept.places]] - chances.max()
        logits = self.steering(logits, recalled[kept.places], asked.summary, prior)
        return KeptReading(
            kept, states.astype(jnp.float32), first.astype(jnp.float32), logits
        ), chances

    def read_alone(self, passage: Passage, question: Question, is_training: bool) -> KeptReading:
        """As for the first question of a conversation."""
        words = meanings(self.encoder.embed(passage.ids))
        nothing = jnp.zeros((passage.ids.shape[0], self.memory_width))
        chances = self._chances(self.router, passage, words, question, nothing)
        kept = self.keep(chances, passage, question.evidence if is_training else None)
        notes = jnp.zeros((kept.mask.size, MARKS + self.memory_width))
        _, states, first, logits = self.read(_alone(question), passage, kept, notes, None)
        narrow = (each[..., :FEATURES].astype(jnp.float16) for each in (states, first))
        return KeptReading._make([kept, *narrow, logits])

    def _chances(
        self,
        router: Router,
        passage: Passage,
        words: Float[Array, "tokens meaning"],
        question: Question,
        recalled: Float[Array, "tokens memory_width"],
    ) -> Float[Array, " sentences"]:
        prompt, unmarked = _alone(question), jnp.zeros((passage.ids.shape[0], MARKS))
        sought = meanings(self.encoder.embed(prompt.ids))
        return router(passage, words, prompt, sought, unmarked, recalled)


class Steering(nnx.Module):
    """It starts at zero, and so leaves the encoder's logits as they are."""

    def __init__(self, width: int, *, rngs: nnx.Rngs) -> None:
        self.hidden = Linear(2 * width + VIEWS, width, rngs=rngs)
        self.shifts = nnx.Param(jnp.zeros((2 * width + VIEWS, 2)))
        self.trust = nnx.Param(jnp.zeros((width, VIEWS)))

    def __call__(
        self,
        logits: Logits,
        recalled: Float[Array, "kept width"],
        question: Float[Array, " width"],
        prior: Float[Array, " kept"],
    ) -> Logits:
        pointers = logits.start, logits.end
        own = (jnp.where(each > MASKED, each - each.max(), 0) / 4 for each in pointers)
        views = jnp.stack([*own, prior], axis=1)
        asked = jnp.broadcast_to(question, recalled.shape)
        hidden = jax.nn.relu(self.hidden(recalled, asked, jnp.exp(views)))
        # A question such as "Why?" should trust the memory more, and the encoder less.
        trusted = views * (1 + question @ self.trust[...] / 4)
        shifts = jnp.hstack([hidden / 4, recalled / 4, trusted]) @ self.shifts[...]
        start, end = (
            jnp.where(each > MASKED, each + shift, MASKED)
            for each, shift in zip(pointers, shifts.T, strict=True)
        )
        return logits._replace(start=start, end=end)


def _alone(question: Question) -> Prompt:
    return history.prompt(examples.history(()), question.text, room=0)
