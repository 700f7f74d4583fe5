"""Numbered markers around earlier answers, written into the passage as MarCQAp does."""

import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Int

from grmr_jax.readers.bert.history.hae import LabelEmbedding
from grmr_jax.readers.bert.history.method import History, HistoryLayer, HistoryMethod, Text
from grmr_jax.text.pieces import Ids

OPENS, CLOSES = -2, -3  # The sources of a marker's pieces.


class Markers(HistoryMethod):
    """The last answer stands between two "<1>", the one before it between two "<2>", and so on."""

    TURNS = 11

    def passage(self, passage: Text, history: History) -> Text:
        marks = []
        for ago, turn in enumerate(history, start=1):
            if turn.span:
                marker = self.tokenizer.phrase(f"<{ago}>")
                # At one place, answers close before others open, and the newest lies innermost.
                marks += [
                    (turn.span[0], OPENS, -ago, marker),
                    (turn.span[1] + 1, CLOSES, ago, marker),
                ]
        pieces = [(place, role, piece) for place, role, _, ids in sorted(marks) for piece in ids]
        places, roles, ids = np.array(pieces, np.int32).reshape(-1, 3).T
        return Text(np.insert(passage.ids, places, ids), np.insert(passage.sources, places, roles))

    def inputs(self, window: Text, question: Ids, history: History) -> Int[np.ndarray, " tokens"]:
        """An embedding tells the markers from the same characters in the passage's own text."""
        return np.int32(1) * (window.sources == OPENS) + np.int32(2) * (window.sources == CLOSES)

    def layer(self, width: int, dtype: DTypeLike, rngs: nnx.Rngs) -> HistoryLayer:
        return LabelEmbedding(2, width)
