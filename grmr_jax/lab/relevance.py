"""What ImpFeat attends to in the history, as figures."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from grmr_jax.data.conversations import Predictions
from grmr_jax.lab import figures
from grmr_jax.lab.figures import Figure
from grmr_jax.layers.blueprint import Weights
from grmr_jax.readers.bert.history.attended import AttPhqa
from grmr_jax.readers.bert.history.impfeat import ImpFeat
from grmr_jax.readers.bert.recipe import BertRecipe
from grmr_jax.readers.bert.windows import Window
from grmr_jax.readers.examples import pad
from grmr_jax.readers.recipe import Features
from grmr_jax.runs.trained import Trained

PASSAGE_PIECES = 32  # Those around the answer that a heat map shows.


def attention_figures(
    trained: Trained, features: Features, predictions: Predictions
) -> dict[str, list[Figure]]:
    """For the BERT reader, by turn: the scores of Eq. 1, as in ImpFeat's Figures 3 and 4."""
    recipe = trained.model.recipe
    if not isinstance(recipe, BertRecipe):
        return {}

    def relevance(weights: Weights, name: str, words: Array, history: Array) -> Array:
        model: Any = trained.model.blueprint.bind(weights)
        return model.history[name].relevance(*map(model.encoder.embed, (words, history)))

    score, labels = (
        jax.jit(relevance, static_argnums=1),
        {n: p for p, n in recipe.tokenizer.rows().items()},
    )

    def draw(window: Window) -> Iterator[Figure]:
        transcript, turn, question, history, *_ = window.prompt
        answered = np.searchsorted(transcript.pieces.offsets[:, 1], predictions[turn.id].start or 0)
        passage = transcript.pieces.ids[max(answered - PASSAGE_PIECES // 4, 0) :][:PASSAGE_PIECES]
        for name, method in transcript.methods.items():
            if not (history and isinstance(method, ImpFeat | AttPhqa)):
                continue
            said = method.said(question, history[: method.turns])
            columns = [labels[piece] for piece in said.ids[said.mask]]
            for part, words in ("passage", passage), ("question", question):
                padded = pad(words, max(PASSAGE_PIECES, transcript.config.question_tokens))
                scores = np.asarray(score(trained.weights, name, padded, said.ids.ravel()))
                title = f"{name}: the {part} against the history, newest first"
                rows = [labels[piece] for piece in words]
                yield figures.heat_map(
                    title, scores[: len(words), said.mask.ravel()], rows, columns
                )

    return {
        window.prompt.turn.id: list(draw(window))
        for transcript in recipe.transcripts([features])
        for window, *_ in transcript.with_gold_history()
    }
