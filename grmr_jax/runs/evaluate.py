"""Scoring a trained model."""

import logging

from grmr_jax.modes import usual_modes
from grmr_jax.readers.config import HistoryMode
from grmr_jax.runs.model import Evaluation
from grmr_jax.runs.splits import open_splits
from grmr_jax.runs.trained import Trained

log = logging.getLogger(__name__)


@usual_modes()
def evaluate(trained: Trained, data: str, history: HistoryMode = "gold") -> Evaluation:
    split = open_splits({"data": [data]}, trained.model.reader_type)["data"]
    trained.check_features(split.parts[0].spec)
    log.info("%s.", trained)
    return trained.model.evaluate(trained.rounded, split, trained.unknown_threshold, history)
