"""What ImpFeat attends to in the history, as figures."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from flax import nnx

from grmr_jax.data.conversations import Predictions
from grmr_jax.readers.bert.history.attended import AttPhqa, Relevance
from grmr_jax.readers.bert.history.impfeat import ImpFeat
from grmr_jax.readers.bert.model import Bert
from grmr_jax.readers.bert.windows import Transcript, Window
from grmr_jax.readers.examples import pad
from grmr_jax.readers.figures import Figure, heat_map

PASSAGE_PIECES = 32  # A heat map shows this many, around the answer.


def attention_figures(
    model: Bert, transcripts: Sequence[Transcript], predictions: Predictions
) -> dict[str, list[Figure]]:
    """By turn: the scores of Eq. 1, as in ImpFeat's Figures 3 and 4."""
    table = np.asarray(model.encoder.words[...])
    layers: Any = model.history
    relevance: Any = nnx.jit(Relevance.__call__)
    labels = {row: piece for piece, row in transcripts[0].tokenizer.rows().items()}

    def draw(window: Window) -> Iterator[Figure]:
        transcript, turn, question, history, *_ = window.prompt
        answered = np.searchsorted(transcript.pieces.offsets[:, 1], predictions[turn.id].start or 0)
        passage = transcript.pieces.ids[max(answered - PASSAGE_PIECES // 4, 0) :][:PASSAGE_PIECES]
        for name, method in transcript.methods.items():
            if not (history and isinstance(method, ImpFeat | AttPhqa)):
                continue
            ids, mask = method.padded(question, history[: method.turns])
            columns = [labels[piece] for piece in ids[mask]]
            for part, words in ("passage", passage), ("question", question):
                embedded = table[pad(words, max(PASSAGE_PIECES, transcript.config.question_tokens))]
                scores = np.asarray(relevance(layers[name].relevance, embedded, table[ids.ravel()]))
                title = f"{name}: the {part} against the history, newest first"
                rows = [labels[piece] for piece in words]
                yield heat_map(title, scores[: len(words), mask.ravel()], rows, columns)

    return {
        window.prompt.turn.id: list(draw(window))
        for transcript in transcripts
        for window, *_ in transcript.with_gold_history()
    }
