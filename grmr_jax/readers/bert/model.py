"""The BERT reader: an encoder over a question and one window, and a head that points into it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
from flax import nnx
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from grmr_jax.layers.linear import split_key
from grmr_jax.layers.pointer import Logits
from grmr_jax.layers.span_reader import SpanReader
from grmr_jax.layers.transformer import Execution
from grmr_jax.readers.bert.history.method import HistoryMethod
from grmr_jax.text.encoders import Architecture


class Inputs(NamedTuple):
    ids: Int[Array, " tokens"]
    segments: Int[Array, " tokens"]
    mask: Bool[Array, " tokens"]
    in_passage: Bool[Array, " tokens"]
    history: Mapping[str, Any]  # By the method's name.


class Bert(SpanReader):
    def __init__(
        self,
        sizes: Architecture,
        run: Execution,
        methods: Mapping[str, HistoryMethod],
        *,
        dialog_acts: bool,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(sizes, run, dialog_acts=dialog_acts, rngs=rngs)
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
        return self.point(states, window.in_passage)
