"""From a turn's logits to its answer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from grmr_jax.data.conversations import FOLLOWUP, YESNO, Kind, ScoredAnswer
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.pointer import KINDS, Logits
from grmr_jax.text.spans import Offsets

CANDIDATES = 20  # The answers that are kept beside "unknown".

KindTexts = Mapping[Kind, str]  # The answers but for spans that may be given, and their words.


class Pointed(NamedTuple):
    """The little of the logits that leaves the device. Each is a start plus an end logit."""

    first: Int[Array, "*turns spans"]
    last: Int[Array, "*turns spans"]
    spans: Float[Array, "*turns spans"]
    kinds: Float[Array, "*turns kinds"]
    yesno: Int[Array, "*turns"] | None
    followup: Int[Array, "*turns"] | None


class Candidate(NamedTuple):
    logit: float
    kind: Kind
    start: int | None = None
    end: int | None = None
    yesno: str | None = None
    followup: str | None = None


class Choice(NamedTuple):
    """A turn's best answers but for "unknown", the best first, and "unknown" itself."""

    passage: str
    texts: KindTexts
    known: list[Candidate]
    unknown: Candidate

    @property
    def doubt(self) -> float:
        return self.unknown.logit - self.known[0].logit

    def merged(self, other: "Choice") -> "Choice":
        """Over two windows of a passage. There is no answer only if neither has one."""
        surest = min(self.unknown, other.unknown, key=lambda each: each.logit)
        return self._replace(known=_best(self.known + other.known), unknown=surest)

    def text(self, candidate: Candidate) -> str:
        return self.texts.get(candidate.kind, self.passage[candidate.start : candidate.end])

    def answer(self, unknown_threshold: float, alternatives: int = 0) -> ScoredAnswer:
        unknown = self.unknown._replace(logit=self.unknown.logit - unknown_threshold)
        ranked = _best([*self.known, unknown], CANDIDATES + 1)
        odds = np.exp([each.logit - ranked[0].logit for each in ranked])
        best, *others = (
            ScoredAnswer(self.text(each), *each[1:], score=float(own / odds.sum()))
            for each, own in zip(ranked[: 1 + alternatives], odds, strict=False)
        )
        return replace(best, alternatives=tuple(others))


def point(logits: Logits, max_tokens: int) -> Pointed:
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
    return Pointed(first, first + further, spans, 2 * logits.kinds, *acts)


def choose(pointed: Pointed, passage: str, offsets: Offsets, texts: KindTexts) -> Choice:
    """For one turn, from NumPy arrays."""
    yesno = None if pointed.yesno is None else YESNO[pointed.yesno]
    followup = None if pointed.followup is None else FOLLOWUP[pointed.followup]
    kinds = {
        kind: Candidate(logit, kind, None, None, yesno, followup)
        for kind, logit in zip(KINDS, pointed.kinds.tolist(), strict=True)
        if kind in texts
    }
    unknown, real = kinds.pop(Kind.UNKNOWN), ~(pointed.spans < MASKED / 2)
    columns = pointed.spans[real], offsets[pointed.first[real], 0], offsets[pointed.last[real], 1]
    spans = [
        Candidate(logit, Kind.SPAN, start, end, yesno, followup)
        for logit, start, end in zip(*(each.tolist() for each in columns), strict=True)
    ]
    # A window may hold nothing but markers.
    known = _best([*kinds.values(), *spans]) or [unknown._replace(logit=MASKED)]
    return Choice(passage, texts, known, unknown)


def _best(candidates: list[Candidate], count: int = CANDIDATES) -> list[Candidate]:
    """Windows overlap, so an answer may come twice. It counts once, with its higher logit."""
    distinct: dict[object, Candidate] = {}
    for each in sorted(candidates, key=lambda each: -each.logit):
        distinct.setdefault((each.kind, each.start, each.end), each)
    return list(distinct.values())[:count]
