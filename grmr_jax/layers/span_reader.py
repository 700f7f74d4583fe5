"""A pretrained encoder with a head that points into what it has read."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from grmr_jax.data.conversations import FOLLOWUP, YESNO, Kind
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.pointer import KINDS, Logits
from grmr_jax.layers.transformer import Dense, Execution, Transformer
from grmr_jax.text.encoders import Architecture

# Yes and no start out less likely than "no answer here", which a SQuAD head already knows.
_KIND_PRIOR = [0.0 if kind is Kind.UNKNOWN else -3.0 for kind in KINDS]


class SpanReader(nnx.Module):
    def __init__(
        self, sizes: Architecture, run: Execution, *, dialog_acts: bool, rngs: nnx.Rngs
    ) -> None:
        def head(outputs: int) -> Dense:
            return Dense(sizes.width, outputs, jnp.float32, rngs)

        self.encoder = Transformer(sizes, run, rngs=rngs)
        self.span = head(2)
        self.kinds = head(len(KINDS))
        self.yesno = head(len(YESNO)) if dialog_acts else None
        self.followup = head(len(FOLLOWUP)) if dialog_acts else None

    def point(
        self, states: Float[Array, "tokens width"], in_passage: Bool[Array, " tokens"]
    ) -> Logits:
        """As for a conversation of one turn."""
        # Unstacked and sliced, since jax2onnx converts the shorter forms wrongly.
        pointers = jnp.unstack(self.span(states), axis=1)
        start, end = (jnp.where(in_passage, each, MASKED)[None] for each in pointers)
        first = jax.lax.slice_in_dim(states, 0, 1)
        return Logits(
            start,
            end,
            # A SQuAD head points at the first token where a window holds no answer.
            kinds=self.span(first).mean() + self.kinds(first) + jnp.array(_KIND_PRIOR),
            yesno=self.yesno(first) if self.yesno else None,
            followup=self.followup(first) if self.followup else None,
        )
