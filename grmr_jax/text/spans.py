"""The span of tokens that stands for a gold answer in training."""

from dataclasses import replace

import numpy as np
from jaxtyping import Int

from grmr_jax.data.conversations import Answer, Kind
from grmr_jax.metrics.overlap import bare, word_f1, words

Offsets = Int[np.ndarray, "tokens 2"]

_EFFORT = 10**6  # Past this, trying every window would take many seconds.


def gold_span(passage: str, offsets: Offsets, answer: Answer) -> tuple[int, int] | None:
    """The first and last token of the window in the rationale that best matches the answer.

    It is the whole rationale where no word is shared. An answer without a rationale is looked
    for in the whole passage, and has no span if none of its words is there.
    """
    rationale = tokens_within(offsets, answer.start or 0, answer.end or 0)
    if not rationale:
        return _best_window(passage, offsets, range(len(offsets)), answer.text)
    whole = rationale[0], rationale[-1]
    if passage[answer.start : answer.end].strip() == answer.text.strip():
        return whole
    return _best_window(passage, offsets, rationale, answer.text) or whole


def evidence_span(passage: str, offsets: Offsets, answer: Answer) -> tuple[int, int] | None:
    """The `gold_span` of an answer, or for a yes or a no that of its rationale."""
    if answer.kind is Kind.SPAN:
        return gold_span(passage, offsets, answer)
    if answer.kind is Kind.UNKNOWN or not answer.end:
        return None
    return gold_span(passage, offsets, replace(answer, text=passage[answer.start : answer.end]))


def tokens_within(offsets: Offsets, start: int, end: int) -> range:
    starts, ends = offsets.T
    return range(np.searchsorted(ends, start, side="right"), np.searchsorted(starts, end))


def _best_window(
    passage: str, offsets: Offsets, tokens: range, answer: str
) -> tuple[int, int] | None:
    """The shortest of the windows with the best F1, and the first of those."""
    wanted, bounds = words(answer), offsets.tolist()
    joined = " ".join(wanted)

    def window(first: int, last: int) -> list[str]:
        return words(passage[bounds[first][0] : bounds[last][1]])

    # A best window starts and ends on a word of the answer, or on a part of one as in "did|n't".
    parts = {token: bare(passage[slice(*bounds[token])]).strip() for token in tokens}
    edges = [token for token, part in parts.items() if part and part in joined]
    if len(edges) * len(wanted) ** 2 > _EFFORT:
        whole_words = set(wanted)
        return _densest(
            offsets, [t for t in edges if parts[t] in whole_words] or edges, len(answer)
        )
    best, best_rank = None, (0.0, 0)
    for position, first in enumerate(edges):
        for last in map(edges.__getitem__, range(position, len(edges))):
            said = window(first, last)
            if said and not (said[0] in wanted or (len(said) == 1 and said[0] in joined)):
                break  # It would do better without its first word.
            if 2 * len(wanted) / (len(wanted) + len(said)) < best_rank[0] - 1e-9:
                break  # Even with every wanted word, a window this long would score less.
            rank = word_f1(said, wanted), first - last
            if rank[0] > 0 and rank > best_rank:
                best, best_rank = (first, last), rank
    return best


def _densest(offsets: Offsets, tokens: list[int], characters: int) -> tuple[int, int]:
    """The first and last of the most of these tokens that start within so many characters."""
    starts = offsets[tokens, 0]
    ends = np.searchsorted(starts, starts + characters)
    first = np.argmax(ends - np.arange(len(tokens)))
    return tokens[first], tokens[ends[first] - 1]
