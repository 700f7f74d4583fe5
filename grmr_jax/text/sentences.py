"""A passage's tokens in runs that are sentences where they can be."""

import numpy as np
from jaxtyping import Int

from grmr_jax.data.offsets import SENTENCE_END
from grmr_jax.text.spans import Offsets

SHORTEST, LONGEST = 8, 40  # In tokens. Only the last run may be shorter.


def sentence_lengths(passage: str, offsets: Offsets) -> Int[np.ndarray, " sentences"]:
    """A short sentence joins the next one, and a long one is cut into equal parts."""
    ends = np.searchsorted(offsets[:, 0], [end.end() for end in SENTENCE_END.finditer(passage)])
    lengths, start = list[int](), 0
    for end in *ends.tolist(), len(offsets):
        if (size := end - start) >= SHORTEST or (size and end == len(offsets)):
            parts = -(-size // LONGEST)
            lengths += [(size + part) // parts for part in range(parts)]
            start = end
    return np.array(lengths, np.int32)
