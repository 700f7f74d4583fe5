"""The model that a config describes, on this machine's devices."""

from functools import partial
from typing import Any, NamedTuple

from jaxtyping import Array, PRNGKeyArray

from grmr_jax.data.conversations import Dataset, Predictions
from grmr_jax.inference.predictor import Predictor
from grmr_jax.inference.threshold import decide, tune_threshold
from grmr_jax.layers.blueprint import Blueprint, Weights
from grmr_jax.layers.pointer import Logits
from grmr_jax.metrics.scoring import Scores, score
from grmr_jax.readers.examples import Targets
from grmr_jax.readers.grmr.model import Grmr
from grmr_jax.readers.loss import answer_loss
from grmr_jax.runs.config import Config
from grmr_jax.runs.folder import Manifest
from grmr_jax.runs.splits import Split
from grmr_jax.training.devices import Devices


class Evaluation(NamedTuple):
    dataset: Dataset
    predictions: Predictions
    scores: Scores


class Model:
    def __init__(self, config: Config, manifest: Manifest) -> None:
        self.devices = Devices(config.train.batch_size)
        self.dtype = self.devices.dtype(config.model.precision)
        build = partial(
            Grmr,
            config.model,
            manifest.features,
            dialog_acts=manifest.dialog_acts,
            dtype=self.dtype,
        )
        self.blueprint = Blueprint(lambda rngs: build(rngs=rngs))
        max_tokens = config.answers.max_tokens or manifest.max_answer_tokens
        self._predict = Predictor(self.logits, max_tokens, self.devices)
        self._fixed_threshold = config.answers.unknown_threshold

    def logits(self, weights: Weights, inputs: Any, keys: PRNGKeyArray | None = None) -> Logits:
        logits, _traces = self.blueprint.bind(weights)(inputs, keys)
        return logits

    def loss(
        self, weights: Weights, batch: tuple[Any, Targets], keys: PRNGKeyArray
    ) -> tuple[Array, Array]:
        inputs, targets = batch
        return answer_loss(self.logits(weights, inputs, keys), targets)

    def evaluate(self, weights: Weights, split: Split, threshold: float | None) -> Evaluation:
        """Score `split`. The config's threshold comes first, then this one, then a tuned one."""
        dataset = split.scored()
        choices = self._predict(weights, split.examples, dataset.layout)
        if self._fixed_threshold is not None:
            threshold = self._fixed_threshold
        elif threshold is None:
            threshold = tune_threshold(dataset, choices)
        predictions = decide(choices, threshold)
        scores = score(dataset, predictions) | {"unknown_threshold": threshold}
        return Evaluation(dataset, predictions, scores)
