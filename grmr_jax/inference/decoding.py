"""From a turn's logits to its answer."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from grmr_jax.data.conversations import FOLLOWUP, YESNO, Answer, Kind, Layout
from grmr_jax.data.sources import LAYOUTS
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.pointer import KINDS, Logits
from grmr_jax.readers.examples import Example


class Pointed(NamedTuple):
    """The little of the logits that leaves the device. A score is a start plus an end logit."""

    first: Int[Array, "*turns"]
    last: Int[Array, "*turns"]
    span_score: Float[Array, "*turns"]
    kind_scores: Float[Array, "*turns kinds"]
    yesno: Int[Array, "*turns"] | None
    followup: Int[Array, "*turns"] | None


class Choice(NamedTuple):
    """A turn's best answer but for "unknown", and "unknown" itself."""

    known: Answer
    known_score: float
    unknown: Answer
    unknown_score: float

    @property
    def doubt(self) -> float:
        return self.unknown_score - self.known_score

    def merged(self, other: "Choice") -> "Choice":
        """Over two windows of a passage. There is no answer only if neither has one."""
        best = max(self, other, key=lambda choice: choice.known_score)
        surest = min(self, other, key=lambda choice: choice.unknown_score)
        return Choice(best.known, best.known_score, surest.unknown, surest.unknown_score)

    def answer(self, unknown_threshold: float) -> Answer:
        return self.unknown if self.doubt > unknown_threshold else self.known


def point(logits: Logits, max_tokens: int) -> Pointed:
    """The best span of at most `max_tokens` tokens."""
    tokens = logits.start.shape[-1]
    lengths = min(max_tokens, tokens)
    lasts = np.arange(tokens)[:, None] + np.arange(lengths)
    ends = logits.end.at[..., lasts].get(mode="fill", fill_value=MASKED)
    scores = (logits.start[..., None] + ends).reshape(*logits.start.shape[:-1], -1)
    first, further = jnp.divmod(scores.argmax(axis=-1), lengths)
    acts = (None if act is None else act.argmax(axis=-1) for act in (logits.yesno, logits.followup))
    return Pointed(first, first + further, scores.max(axis=-1), 2 * logits.kinds, *acts)


def choose(pointed: Pointed, example: Example, layout: Layout) -> Choice:
    """For one turn, among the kinds of answer that the data's layout has."""
    texts = LAYOUTS[layout].KIND_TEXTS
    yesno = None if pointed.yesno is None else YESNO[pointed.yesno]
    followup = None if pointed.followup is None else FOLLOWUP[pointed.followup]
    (start, _), (_, end) = example.offsets[[pointed.first, pointed.last]].tolist()
    answers = {kind: Answer(texts[kind], kind, None, None, yesno, followup) for kind in texts}
    answers[Kind.SPAN] = Answer(example.passage[start:end], Kind.SPAN, start, end, yesno, followup)
    scores = dict(zip(KINDS, pointed.kind_scores.tolist(), strict=True))
    scores[Kind.SPAN] = float(pointed.span_score)
    unknown = answers.pop(Kind.UNKNOWN)
    best = max(answers, key=scores.__getitem__)
    return Choice(answers[best], scores[best], unknown, scores[Kind.UNKNOWN])
