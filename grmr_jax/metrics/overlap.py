"""Word overlap between answers, as both official scorers count it."""

import re
import string
from collections import Counter
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:an?|the)\b")


def bare(text: str) -> str:
    return text.lower().translate(_NO_PUNCTUATION)


def words(text: str) -> list[str]:
    return _ARTICLE.sub(" ", bare(text)).split()


def word_f1(answer: Sequence[str], reference: Sequence[str]) -> float:
    shared = (Counter(answer) & Counter(reference)).total()
    if not shared:
        return 0.0
    precision, recall = shared / len(answer), shared / len(reference)
    return 2 * precision * recall / (precision + recall)


def against_references(matches: Sequence[float]) -> float:
    """An answer's score from its match with each reference.

    A person's answer can only be held against the other people's. To be fair to them, a
    system's is held against each such subset too.
    """
    if len(matches) == 1:
        return matches[0]
    return mean_best_of_others(np.tile(matches, (len(matches), 1)))


def mean_best_of_others(matches: Float[np.ndarray, "references references"]) -> float:
    """The mean over rows of the best match off the diagonal."""
    best = np.where(np.eye(len(matches), dtype=bool), 0.0, matches).max(axis=1)
    # HEQ compares two such means as plain floats, so add them up in the official order.
    return float(best.cumsum()[-1] / len(best))


def percent(values: Sequence[float] | np.ndarray) -> float | None:
    """The mean from 0 to 100, or None where there is nothing to average."""
    return 100 * float(np.mean(values)) if len(values) else None
