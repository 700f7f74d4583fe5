"""From a turn's logits to its answer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grmr_jax.data.conversations import FOLLOWUP, YESNO, Kind, ScoredAnswer
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.pointer import KINDS
from grmr_jax.layers.shortlist import CANDIDATES, Shortlist
from grmr_jax.text.spans import Offsets

KindTexts = Mapping[Kind, str]  # The answers other than spans that may be given, and their words.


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
    def unknown_margin(self) -> float:
        """By how much "unknown" outscores the best other answer."""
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


def choose(best: Shortlist, passage: str, offsets: Offsets, texts: KindTexts) -> Choice:
    """For one turn, from NumPy arrays."""
    yesno = None if best.yesno is None else YESNO[best.yesno]
    followup = None if best.followup is None else FOLLOWUP[best.followup]
    kinds = {
        kind: Candidate(logit, kind, None, None, yesno, followup)
        for kind, logit in zip(KINDS, best.kinds.tolist(), strict=True)
        if kind in texts
    }
    unknown, real = kinds.pop(Kind.UNKNOWN), ~(best.spans < MASKED / 2)
    columns = best.spans[real], offsets[best.first[real], 0], offsets[best.last[real], 1]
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
