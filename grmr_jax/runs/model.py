"""The model that a config describes, on this machine's devices."""

from functools import partial
from typing import Any, Literal, NamedTuple

from jaxtyping import Array, PRNGKeyArray

from grmr_jax.data.conversations import Dataset, Kind, Layout, Predictions
from grmr_jax.data.sources import LAYOUTS
from grmr_jax.inference.conversing import converse
from grmr_jax.inference.decoding import Choice, KindTexts
from grmr_jax.inference.predictor import Predictor
from grmr_jax.inference.threshold import decide, tune_threshold
from grmr_jax.layers.blueprint import Blueprint, Weights
from grmr_jax.layers.pointer import Logits
from grmr_jax.metrics.scoring import Scores, score
from grmr_jax.readers.bert.recipe import BertRecipe
from grmr_jax.readers.examples import Targets
from grmr_jax.readers.loss import answer_loss
from grmr_jax.readers.recipe import Recipe
from grmr_jax.runs.config import Config
from grmr_jax.runs.manifest import Manifest
from grmr_jax.runs.splits import Split
from grmr_jax.training.devices import Devices

HistoryMode = Literal["gold", "predicted"]


class Evaluation(NamedTuple):
    dataset: Dataset
    predictions: Predictions
    scores: Scores


class Model:
    def __init__(self, config: Config, manifest: Manifest, recipe: Recipe) -> None:
        self.recipe, self._quac_only = recipe, manifest.quac_only
        self.devices = Devices(config.train.rows_at_once, recipe.MAX_CPU_DEVICES)
        self.dtype = self.devices.dtype(config.model.precision)
        build = partial(
            recipe.build,
            manifest.features,
            dialog_acts=manifest.dialog_acts,
            dtype=self.dtype,
            platform=self.devices.platform,
        )
        self.blueprint = Blueprint(lambda rngs: build(rngs=rngs))
        self.max_tokens = config.answers.max_tokens or manifest.max_answer_tokens
        self._predict = Predictor(self.logits, self.max_tokens, self.devices)
        self._fixed_threshold = config.answers.unknown_threshold

    def logits(self, weights: Weights, inputs: Any, keys: PRNGKeyArray | None = None) -> Logits:
        logits, _traces = self.blueprint.bind(weights)(inputs, keys)
        return logits

    def loss(
        self, weights: Weights, batch: tuple[Any, Targets], keys: PRNGKeyArray
    ) -> tuple[Array, Array]:
        inputs, targets = batch
        return answer_loss(self.logits(weights, inputs, keys), targets)

    def kind_texts(self, layout: Layout) -> KindTexts:
        """The answers but for spans that both the model and the layout know."""
        texts = LAYOUTS[layout].KIND_TEXTS
        return {Kind.UNKNOWN: texts[Kind.UNKNOWN]} if self._quac_only else texts

    def answer(self, weights: Weights, dataset: Dataset, threshold: float) -> dict[str, Choice]:
        """With the model's own answers as the history, in shapes that later calls meet again."""
        if not any(dataset.turns()):
            return {}
        recipe, texts = self.recipe, self.kind_texts(dataset.layout)
        features = [recipe.featurise(dataset)]
        predict = partial(self._predict, weights, texts=texts, widen=recipe.recurring)
        if isinstance(recipe, BertRecipe):
            return converse(recipe.transcripts(features), predict, threshold)
        return predict(recipe.examples(features))

    def evaluate(
        self, weights: Weights, split: Split, threshold: float | None, history: HistoryMode = "gold"
    ) -> Evaluation:
        """Score `split`. The config's threshold comes first, then this one, then a tuned one."""
        dataset, recipe = split.scored(), self.recipe
        predict = partial(self._predict, weights, texts=self.kind_texts(dataset.layout))
        if self._fixed_threshold is not None:
            threshold = self._fixed_threshold
        if history == "predicted" and isinstance(recipe, BertRecipe):
            assert threshold is not None  # It decides what the later turns see.
            choices = converse(recipe.transcripts(split.parts), predict, threshold)
        else:
            choices = predict(recipe.examples(split.parts))
        if threshold is None:
            threshold = tune_threshold(dataset, choices)
        predictions = decide(choices, threshold)
        scores = score(dataset, predictions) | {"unknown_threshold": threshold}
        if isinstance(recipe, BertRecipe):
            scores["history"] = history
        return Evaluation(dataset, predictions, scores)
