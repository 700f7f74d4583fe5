"""Between the encoder's wide states and the narrow ones that a memory rule works on."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from grmr_jax.layers.attention import Pool
from grmr_jax.layers.linear import Linear
from grmr_jax.layers.pointer import KINDS
from grmr_jax.memory.feedback import answer_chances
from grmr_jax.memory.rule import Encoded
from grmr_jax.readers.scan.inputs import KeptReading

# The reading's states move fast at the rule's learning rate, since each sums hundreds of inputs.
DAMPING = 0.25


class Bridge(nnx.Module):
    def __init__(
        self, wide: int, reading_width: int, width: int, *, tells_answers: bool, rngs: nnx.Rngs
    ) -> None:
        self.word = Linear(wide, width, rngs=rngs)
        self.pool = Pool(width, rngs=rngs)
        self.state = Linear(reading_width, width, rngs=rngs)
        self.answer = (
            nnx.Param(jax.random.normal(rngs.params(), (2, width))) if tells_answers else None
        )
        self.to_kinds = nnx.Param(jnp.zeros((width, len(KINDS))))

    def words(self, embedded: Float[Array, "tokens wide"], mask: Bool[Array, " tokens"]) -> Encoded:
        """A passage or a question before the encoder has read it."""
        narrow = self.word(embedded)
        centred = narrow - narrow.mean(axis=1, keepdims=True)
        states = centred * jax.lax.rsqrt(jnp.square(centred).mean(axis=1, keepdims=True) + 1e-5) / 2
        return Encoded(states, self.pool(states, mask), mask)

    def reading(self, encoded: Encoded, reading: KeptReading) -> Encoded:
        """The passage after a turn. What was read gains its states and where the answer may be."""
        kept, states, first, logits = jax.lax.stop_gradient(reading)
        gained = self.state(DAMPING * states)
        if self.answer is not None:
            in_answer, _ = answer_chances(logits)
            near_answer = jax.nn.softmax(logits.start)
            gained += jnp.stack([in_answer, near_answer], axis=1) @ self.answer[...]
        whole = encoded.states + kept.into(jnp.zeros_like(encoded.states), jnp.tanh(gained))
        return Encoded(whole, jnp.tanh(self.state(DAMPING * first)), encoded.mask)

    def kinds(self, query: Float[Array, " width"]) -> Float[Array, " kinds"]:
        return query @ self.to_kinds[...]
