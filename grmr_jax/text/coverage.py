"""Telling the user when a model's tokens or vocabulary don't suit their text."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from grmr_jax.data.conversations import Answer, Conversation, Kind
from grmr_jax.data.records import first_few
from grmr_jax.text.spans import Offsets, tokens_within

log = logging.getLogger(__name__)

LEAST_KNOWN = 0.5  # A usual vocabulary knows over nine tenths of a text's tokens.


class Coverage(NamedTuple):
    offsets: Offsets  # Of a passage's tokens.
    known: Bool[np.ndarray, " tokens"]  # Whether each has a vector of its own.


def report(conversations: Iterable[Conversation], covered: Iterable[Coverage], origin: str) -> None:
    known, tokens, widened = 0, 0, list[str]()
    for each, (offsets, own) in zip(conversations, covered, strict=True):
        known, tokens = known + int(own.sum()), tokens + len(own)
        widened += (t.id for t in each.turns if _is_widened(t.answer, each.passage, offsets))
    if known < LEAST_KNOWN * tokens:
        log.warning(
            "%s: only %.1f%% of the passages' tokens have a vector. Are the word vectors, the "
            "spaCy pipeline or the encoder for another language?",
            *(origin, 100 * known / tokens),
        )
    if widened:
        log.warning(
            "%s: %d gold spans start or end inside a token, and are widened to hold it: %s.",
            *(origin, len(widened), first_few(widened)),
        )


def _is_widened(answer: Answer | None, passage: str, offsets: Offsets) -> bool:
    if not answer or answer.kind is not Kind.SPAN or answer.start is None or answer.end is None:
        return False
    if passage[answer.start : answer.end].lower().split() != answer.text.lower().split():
        return False  # A rationale, within which the span is sought.
    if not (tokens := tokens_within(offsets, answer.start, answer.end)):
        return False
    start, end = offsets[tokens[0], 0], offsets[tokens[-1], 1]
    return any(map(str.isalnum, passage[start : answer.start] + passage[answer.end : end]))
