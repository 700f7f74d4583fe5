"""The answer that later turns hear: the model's own, decoded inside the scan, or a given one."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.pointer import KINDS, Logits
from grmr_jax.layers.selection import Selection
from grmr_jax.layers.trees import stacked
from grmr_jax.readers.scan.examples import text
from grmr_jax.readers.scan.inputs import ANSWER_PIECES, Choosing, Heard, Passage, Question, Text


def own_answer(
    logits: Logits,
    kept: Selection,
    passage: Passage,
    choosing: Choosing,
    kind_words: Sequence[Sequence[int]],
) -> Heard:
    """The one that the user is given. The logits are those of the kept tokens."""
    further = kept.places - kept.places[:, None]
    allowed = (further >= 0) & (further < choosing.max_tokens)
    spans = jnp.where(allowed, logits.start[:, None] + logits.end, MASKED)
    first = spans.max(axis=1).argmax()
    start, stop = kept.places[first], kept.places[spans[first].argmax()] + 1
    tokens = start + jnp.arange(ANSWER_PIECES)
    quoted = Text(passage.ids[jnp.minimum(tokens, stop - 1)], tokens < stop)

    kinds = 2 * logits.kinds + choosing.kind_bonus
    kind, is_span = kinds.argmax(), spans.max() > kinds.max()
    words = stacked(*(text(np.array(ids, np.int32), ANSWER_PIECES) for ids in kind_words))
    return jax.tree.map(
        partial(jnp.where, is_span),
        Heard(quoted, jnp.stack([start, stop]), jnp.zeros(len(KINDS), bool)),
        Heard(
            Text(*(jnp.asarray(each)[kind] for each in words)),
            jnp.zeros(2, jnp.int32),
            jnp.arange(len(KINDS)) == kind,
        ),
    )


def heard(own: Heard, question: Question, own_share: float, key: PRNGKeyArray | None) -> Heard:
    """In training, the model's own answer takes the gold one's place in a share of the turns."""
    is_given = question.hears_given
    if key is not None:
        is_given &= ~jax.random.bernoulli(key, own_share)
    return jax.tree.map(partial(jnp.where, is_given), question.given, own)


def as_logits(answer: Heard, own: Logits) -> Logits:
    """Logits that are sure of it. One that is neither a span nor a kind leaves them as they are."""
    tokens, (start, stop) = jnp.arange(own.start.shape[0]), jnp.unstack(answer.span)
    is_span = start < stop
    is_known = is_span | answer.kind.any()
    chosen = is_span & (tokens == start), is_span & (tokens == stop - 1), answer.kind
    start, end, kinds = (
        jnp.where(is_known, jnp.where(each, 0.0, MASKED), logits)
        for each, logits in zip(chosen, own[:3], strict=True)
    )
    return own._replace(start=start, end=end, kinds=kinds)
