"""The training loss of any reader."""

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from grmr_jax.layers.pointer import Logits
from grmr_jax.readers.examples import IGNORED, Targets


def answer_loss(
    logits: Logits, targets: Targets, dialog_act_weight: float = 1.0
) -> tuple[Float[Array, ""], Int[Array, ""]]:
    """The cross-entropy summed over the real turns, and their number."""
    total = _cross_entropy(jnp.concatenate([logits.kinds, logits.start], axis=-1), targets.start)
    total += _cross_entropy(jnp.concatenate([logits.kinds, logits.end], axis=-1), targets.end)
    for act, labels in (logits.yesno, targets.yesno), (logits.followup, targets.followup):
        if act is not None:
            total += dialog_act_weight * _cross_entropy(act, labels)
    return total, jnp.sum(targets.start != IGNORED)


def _cross_entropy(
    logits: Float[Array, "*turns classes"], labels: Int[Array, "*turns"]
) -> Float[Array, ""]:
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, jnp.maximum(labels, 0))
    return jnp.sum(losses, where=labels != IGNORED)
