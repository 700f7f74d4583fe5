"""A turn's best answers, picked on the device so that only they have to leave it."""

from collections.abc import Collection
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from grmr_jax.data.conversations import Kind
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.pointer import KINDS, Logits

CANDIDATES = 20  # The answers that are kept beside "unknown".


class Decoding(NamedTuple):
    """What decides an answer, beside the logits."""

    max_tokens: int
    unknown_threshold: float = 0.0
    kinds: Collection[Kind] = KINDS  # Those that may be given.


class Shortlist(NamedTuple):
    """The score of a span or of a kind is its start logit plus its end logit."""

    first: Int[Array, "*turns spans"]
    last: Int[Array, "*turns spans"]
    spans: Float[Array, "*turns spans"]
    kinds: Float[Array, "*turns kinds"]
    yesno: Int[Array, "*turns"] | None
    followup: Int[Array, "*turns"] | None


def shortlist(logits: Logits, max_tokens: int) -> Shortlist:
    """The best spans of at most `max_tokens` tokens, the best first."""
    tokens = logits.start.shape[-1]
    lengths = min(max_tokens, tokens)
    lasts = np.arange(tokens)[:, None] + np.arange(lengths)
    ends = logits.end.at[..., lasts].get(mode="fill", fill_value=MASKED)
    sums = (logits.start[..., None] + ends).reshape(-1, tokens * lengths)
    spans, places = (
        each.reshape(*logits.start.shape[:-1], -1)
        for each in jax.lax.top_k(sums, min(CANDIDATES, tokens * lengths))
    )
    first, further = jnp.divmod(places, lengths)
    acts = (None if act is None else act.argmax(axis=-1) for act in (logits.yesno, logits.followup))
    return Shortlist(first, first + further, spans, 2 * logits.kinds, *acts)
