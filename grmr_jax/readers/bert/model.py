"""The BERT reader: an encoder over a question and one window, and a head that points into it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from grmr_jax.data.conversations import FOLLOWUP, YESNO, Kind
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.linear import split_key
from grmr_jax.layers.pointer import KINDS, Logits
from grmr_jax.layers.transformer import Dense, Execution, Transformer
from grmr_jax.readers.bert.history.method import HistoryMethod
from grmr_jax.text.encoders import Architecture

# Yes and no start out less likely than "no answer here", which a SQuAD head already knows.
_KIND_PRIOR = [0.0 if kind is Kind.UNKNOWN else -3.0 for kind in KINDS]


class Inputs(NamedTuple):
    ids: Int[Array, " tokens"]
    segments: Int[Array, " tokens"]
    mask: Bool[Array, " tokens"]
    in_passage: Bool[Array, " tokens"]
    history: Mapping[str, Any]  # By the method's name.


class Bert(nnx.Module):
    def __init__(
        self,
        sizes: Architecture,
        run: Execution,
        methods: Mapping[str, HistoryMethod],
        *,
        dialog_acts: bool,
        rngs: nnx.Rngs,
    ) -> None:
        def head(outputs: int) -> Dense:
            return Dense(sizes.width, outputs, jnp.float32, rngs)

        self.encoder = Transformer(sizes, run, rngs=rngs)
        self.span = head(2)
        self.kinds = head(len(KINDS))
        self.yesno = head(len(YESNO)) if dialog_acts else None
        self.followup = head(len(FOLLOWUP)) if dialog_acts else None
        layers = {name: each.layer(sizes.width, run.dtype, rngs) for name, each in methods.items()}
        self.history = nnx.Dict({name: layer for name, layer in layers.items() if layer})

    def __call__(self, batch: Inputs, keys: PRNGKeyArray | None = None) -> tuple[Logits, dict]:
        """Logits for each window, as for a conversation of one turn. There are no traces."""
        return jax.vmap(self.read)(batch, keys), {}

    def read(self, window: Inputs, key: PRNGKeyArray | None) -> Logits:
        history_key, encoder_key = split_key(key, 2)
        words = self.encoder.embed(window.ids)
        features = (
            layer(words, window.history[name], self.encoder.embed, history_key)
            for name, layer in self.history.items()
        )
        states = self.encoder(sum(features, words), window.segments, window.mask, key=encoder_key)
        # Unstacked and sliced, since jax2onnx converts the shorter forms wrongly.
        pointers = jnp.unstack(self.span(states), axis=1)
        start, end = (jnp.where(window.in_passage, each, MASKED)[None] for each in pointers)
        first = jax.lax.slice_in_dim(states, 0, 1)
        return Logits(
            start,
            end,
            # A SQuAD head points at the first token where a window holds no answer.
            kinds=self.span(first).mean() + self.kinds(first) + jnp.array(_KIND_PRIOR),
            yesno=self.yesno(first) if self.yesno else None,
            followup=self.followup(first) if self.followup else None,
        )
