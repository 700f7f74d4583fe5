"""QuAC's F1, its human equivalence scores, and the accuracy of its dialog acts."""

from typing import Any

import numpy as np

from grmr_jax.data.conversations import Dataset, Predictions, Turn
from grmr_jax.data.quac import CANNOTANSWER
from grmr_jax.metrics.overlap import (
    against_references,
    mean_best_of_others,
    percent,
    word_f1,
    words,
)

MIN_HUMAN_F1 = 0.4  # Questions on which people agree less count in the unfiltered F1 alone.


def _references(turn: Turn) -> list[str]:
    """CANNOTANSWER alone if it has half of the votes, and otherwise the spans alone."""
    spans = [text for text in turn.references if text != CANNOTANSWER]
    return spans if 2 * len(spans) > len(turn.references) else [CANNOTANSWER]


def turn_f1(turn: Turn, answer: str) -> float:
    references = _references(turn)
    if references == [CANNOTANSWER]:
        return float(answer == CANNOTANSWER)
    said = words(answer)
    return against_references([word_f1(said, words(text)) for text in references])


def human_f1(turn: Turn) -> float:
    references = list(map(words, _references(turn)))
    if len(references) == 1:
        return 1.0
    return mean_best_of_others(np.array([[word_f1(a, b) for b in references] for a in references]))


def is_counted(turn: Turn) -> bool:
    """Whether a turn is part of the headline F1."""
    return human_f1(turn) >= MIN_HUMAN_F1


def score(dataset: Dataset, predictions: Predictions | None) -> dict[str, Any]:
    turns = list(dataset.turns())
    human = np.array([human_f1(turn) for turn in turns])
    if predictions is None:
        f1, missing = human, np.zeros(len(turns), dtype=bool)
    else:
        answers = [predictions.get(turn.id) for turn in turns]
        f1 = np.array([turn_f1(t, a.text) if a else 0 for t, a in zip(turns, answers, strict=True)])
        missing = np.array([answer is None for answer in answers])
    agreed = human >= MIN_HUMAN_F1
    counted = agreed | missing
    failed = missing | (agreed & (f1 < human))
    unanswerable = np.array([_references(turn) == [CANNOTANSWER] for turn in turns])
    dialog_ends = np.cumsum([len(dialog.turns) for dialog in dataset.conversations])
    scores = {
        "f1": percent(f1[counted]),
        "heq_q": percent(~failed[counted]),
        "heq_d": percent([not dialog.any() for dialog in np.split(failed, dialog_ends[:-1])]),
        "unfiltered_f1": percent(f1),
        "human_f1": percent(human[agreed]),
        "unanswerable_accuracy": percent(f1[counted & unanswerable]),
        "turns": len(turns),
    }
    if predictions is not None:
        scores |= _act_accuracies([turns[index] for index in np.flatnonzero(counted)], predictions)
    return scores


def _act_accuracies(turns: list[Turn], predictions: Predictions) -> dict[str, Any]:
    """Only for acts that both the data and the predictions have."""
    accuracies = {}
    for act in ("yesno", "followup"):
        labels = [
            (getattr(turn.answer, act), getattr(predictions.get(turn.id), act, None))
            for turn in turns
            if getattr(turn.answer, act, None)
        ]
        if any(predicted for _, predicted in labels):
            accuracies[f"{act}_accuracy"] = percent([gold == said for gold, said in labels])
    return accuracies
