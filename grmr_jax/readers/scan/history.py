"""What a turn is told of the latest turns: their text, and where their answers were."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.selection import best_in_order
from grmr_jax.readers.scan.inputs import HISTORY_TURNS, QUESTION_PIECES, Heard, History, Text

ROLES = 4  # The question, the last answer, the last question, and all that is older.
REACHES = 16.0, 64.0, 256.0  # In tokens, from the last answer.
MARKS = HISTORY_TURNS + 2 * len(REACHES)


class Prompt(NamedTuple):
    """The end of the conversation's text, which stands before the passage."""

    ids: Int[Array, " pieces"]
    mask: Bool[Array, " pieces"]
    roles: Float[Array, "pieces roles"]


def extended(history: History, question: Text, answer: Heard) -> History:
    newest = History(Text(*(each[:QUESTION_PIECES] for each in question)), answer)
    return jax.tree.map(lambda old, new: jnp.concatenate([old[1:], new[None]]), history, newest)


def prompt(history: History, question: Text, room: int) -> Prompt:
    """The whole question, after as much of the history as leaves them within `room` pieces."""
    asked, answered = history.questions, history.answers.text
    ids, mask = (
        jnp.concatenate([jnp.hstack([questions, answers]).ravel(), now])
        for questions, answers, now in zip(asked, answered, question, strict=True)
    )
    sizes = [answered.ids.shape[1], asked.ids.shape[1]]
    edges = mask.size - jnp.cumsum(jnp.array([question.ids.size, *sizes]))
    roles = (jnp.arange(mask.size)[:, None] < edges).sum(axis=1)
    later = mask.sum() - jnp.cumsum(mask.astype(jnp.int32))
    fits = mask & ((roles == 0) | (later < room))
    chosen, real = best_in_order(jnp.where(fits, 0.0, MASKED), max(room, question.ids.size))
    return Prompt(ids[chosen], real, jax.nn.one_hot(roles[chosen], ROLES) * real[:, None])


def marks(history: History, tokens: Int[Array, " tokens"]) -> Float[Array, "tokens marks"]:
    """For each token: the turns whose answers held it, and how near it is to the last of them."""
    starts, stops = jnp.unstack(history.answers.span, axis=1)
    inside = (starts <= tokens[:, None]) & (tokens[:, None] < stops)
    has_span = starts < stops
    last = jnp.argmax(has_span * jnp.arange(1.0, HISTORY_TURNS + 1))
    # Before the first answer, the conversation stands at the start of the passage.
    ahead, behind = tokens - stops[last], starts[last] - 1 - tokens
    near = (
        jnp.exp(-jnp.abs(distance)[:, None] / jnp.array(REACHES)) * (distance >= 0)[:, None]
        for distance in (ahead, behind)
    )
    return jnp.hstack([inside.astype(jnp.float32), *near])
