"""The model that a config describes, on this machine's devices."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from jaxtyping import Array, PRNGKeyArray

from grmr_jax.data.conversations import Answer, Dataset, Kind, Layout, Predictions, Turn
from grmr_jax.data.layouts import LAYOUTS
from grmr_jax.inference.decoding import Choice, KindTexts
from grmr_jax.inference.predictor import Predictor
from grmr_jax.inference.threshold import decide, tune_threshold
from grmr_jax.layers.model_def import ModelDef, Weights
from grmr_jax.layers.pointer import Logits
from grmr_jax.layers.shortlist import Decoding
from grmr_jax.metrics.scoring import Scores, score
from grmr_jax.modes import usual_modes
from grmr_jax.readers.config import HistoryMode
from grmr_jax.readers.contract import Features, ReaderType, Role
from grmr_jax.readers.examples import IGNORED, Example, Targets
from grmr_jax.readers.loss import answer_loss
from grmr_jax.runs.config import Config
from grmr_jax.runs.manifest import Manifest
from grmr_jax.runs.splits import Split
from grmr_jax.training.devices import Devices


class Evaluation(NamedTuple):
    dataset: Dataset
    predictions: Predictions
    scores: Scores


class Model:
    def __init__(
        self,
        config: Config,
        manifest: Manifest,
        reader_type: ReaderType,
        devices: Devices | None = None,
    ) -> None:
        self.reader_type, self._manifest = reader_type, manifest
        self.devices = devices or Devices(config.train.rows_at_once, config.model.precision)
        self.dtype = self.devices.dtype
        build = partial(
            reader_type.build,
            manifest.features,
            dialog_acts=manifest.dialog_acts,
            dtype=self.dtype,
            platform=self.devices.platform,
        )
        self.model_def = ModelDef(lambda rngs: build(rngs=rngs))
        self.max_tokens = config.answers.max_tokens or manifest.max_answer_tokens
        self._predict = Predictor(self.logits, self.max_tokens, self.devices)
        self._fixed_threshold = config.answers.unknown_threshold
        self._heard = config.model.heard
        self._dialog_act_weight = config.train.dialog_act_weight

    def role(self, weight: str) -> Role:
        return self.reader_type.role(weight, self._manifest.features)

    @cached_property
    def _frozen_kernels(self) -> list[str]:
        roles = {name: self.role(name) for name in self.model_def.shapes}
        return [name for name, role in roles.items() if role.is_large_kernel and not role.rate]

    def logits(self, weights: Weights, inputs: Any, keys: PRNGKeyArray | None = None) -> Logits:
        logits, _traces = self.model_def.bind(weights)(inputs, keys)
        return logits

    def loss(
        self, weights: Weights, batch: tuple[Any, Targets], keys: PRNGKeyArray
    ) -> tuple[Array, Array]:
        inputs, targets = batch
        # Rounded here, a frozen kernel isn't rounded again at every turn of a scan.
        rounded = {name: weights[name].astype(self.dtype) for name in self._frozen_kernels}
        logits, traces = self.model_def.bind(weights | rounded)(inputs, keys)
        total, turns = answer_loss(logits, targets, self._dialog_act_weight)
        if "loss" in traces:
            total += traces["loss"].sum(where=targets.start != IGNORED)
        return total, turns

    def kind_texts(self, layout: Layout) -> KindTexts:
        """The answers but for spans that both the model and the layout know."""
        texts = LAYOUTS[layout].KIND_TEXTS
        return {Kind.UNKNOWN: texts[Kind.UNKNOWN]} if self._manifest.spans_only else texts

    def decoding(self, layout: Layout, threshold: float) -> Decoding:
        return Decoding(self.max_tokens, threshold, tuple(self.kind_texts(layout)))

    def threshold[T](self, found: T) -> float | T:
        """For "unknown". One that the config sets prevails."""
        return found if self._fixed_threshold is None else self._fixed_threshold

    @usual_modes()
    def answer(self, weights: Weights, features: Features, threshold: float) -> dict[str, Choice]:
        """With the model's own answers as the history, in shapes that later calls meet again."""
        if not features.conversations:
            return {}
        texts = self.kind_texts(features.dataset.layout)
        predict = partial(self._predict, weights, texts=texts, recurring=True)
        return self._converse([features], predict, threshold)

    def evaluate(
        self, weights: Weights, split: Split, threshold: float | None, history: HistoryMode = "gold"
    ) -> Evaluation:
        """Score `split`. Without a threshold here or in the config, one is tuned."""
        dataset, reader_type = split.scored, self.reader_type
        predict = partial(self._predict, weights, texts=self.kind_texts(dataset.layout))
        threshold = self.threshold(threshold)
        if history == "predicted":
            assert threshold is not None  # It decides what the later turns see.
            choices = self._converse(split.parts, predict, threshold)
        else:
            choices = predict(reader_type.examples(split.parts))
        if threshold is None:
            threshold = tune_threshold(dataset, choices)
        predictions = decide(choices, threshold)
        scores = score(dataset, predictions) | {"unknown_threshold": threshold}
        scores["trained_on"] = sum(map(self._manifest.trained_on, split.datasets))
        if seen := self._heard(history):
            scores["history"] = seen
        return Evaluation(dataset, predictions, scores)

    def _converse(
        self,
        features: Sequence[Features],
        predict: Callable[[Sequence[Example]], dict[str, Choice]],
        threshold: float,
    ) -> dict[str, Choice]:
        def answer_to(turn: Turn) -> Answer:
            return choices[turn.id].answer(threshold)

        choices: dict[str, Choice] = {}
        decoding = self.decoding(features[0].dataset.layout, threshold)
        for examples in self.reader_type.rounds(features, answer_to, decoding):
            choices.update(predict(examples))
        return choices
