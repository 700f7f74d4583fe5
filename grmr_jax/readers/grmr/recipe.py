"""GRMR's part in a run."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from flax import nnx
from jax.typing import DTypeLike

from grmr_jax import limits
from grmr_jax.data.conversations import Answer, Dataset, Turn
from grmr_jax.data.layouts import LAYOUTS
from grmr_jax.data.plan import Shape
from grmr_jax.memory.rules import find_rule
from grmr_jax.readers.examples import Example
from grmr_jax.readers.grmr.config import FeatureSpec, GrmrConfig
from grmr_jax.readers.grmr.context import Aligner
from grmr_jax.readers.grmr.features import open_features, prepare
from grmr_jax.readers.grmr.featuriser import Featuriser
from grmr_jax.readers.grmr.model import Grmr, birnn_part
from grmr_jax.readers.recipe import Features, HistoryMode, Recipe, own_answers
from grmr_jax.text import pipelines, vectors
from grmr_jax.text.config import FeatureConfig
from grmr_jax.text.coverage import Coverage
from grmr_jax.text.encoders import Encoder


class GrmrRecipe(Recipe):
    UNIT = "turns"

    def __init__(
        self, config: GrmrConfig, features: FeatureConfig, encoder: Encoder | None
    ) -> None:
        super().__init__(encoder)
        find_rule(config.memory, config.memory_settings)
        self._config, self._features = config, features
        # A token loop keeps one core busy. Each device holds a copy of all weights, though.
        self.max_cpu_devices = 2 if encoder else 8
        self.aligner = encoder and Aligner(self.tokenizer, encoder.spec.architecture.max_tokens)

    def spec(self, features: FeatureSpec) -> FeatureSpec:
        """The cache's features serve any encoder, so theirs lacks it."""
        return features.model_copy(update={"encoder": self.encoder and self.encoder.spec})

    @cached_property
    def featuriser(self) -> Featuriser:
        return Featuriser(self._features)

    def check_sources(self) -> None:
        pipelines.fingerprint(self._features.spacy)
        vectors.fingerprint(self._features.vectors)

    def check_passage(self, passage: str, what: str) -> None:
        limits.GRMR_PASSAGE.check(len(passage), what)
        # spaCy's time is in the square of these.
        marks = re.findall(r"[^\w\s]+", passage.replace("_", "-"))
        limits.GRMR_MARKS.check(max(map(len, marks), default=0), what)
        if len(passage.encode()) > limits.GRMR_TOKENS.most // 2:  # No shorter one has too many.
            limits.GRMR_TOKENS.check(self.featuriser.tokenizer.count(passage), what)
            if self.aligner:
                limits.GRMR_TOKENS.check(len(self.tokenizer.phrase(passage)), what)

    def prepare(self, dataset: Dataset) -> Path:
        return prepare(dataset, self._features)

    def open(self, folder: Path) -> Features:
        features = open_features(folder)
        return features._replace(spec=self.spec(features.spec))

    def featurise(self, dataset: Dataset) -> Features:
        examples = self.featuriser.examples(dataset.with_turns())
        return Features(None, self.spec(self.featuriser.spec), dataset, examples)

    def coverage(self, features: Features) -> Iterator[Coverage]:
        known = features.conversations[0].table.any(axis=1)  # They all share the table.
        return (Coverage(x.offsets, known[x.columns.words]) for x in features.conversations)

    def examples(self, features: Sequence[Features]) -> list[Example]:
        return self._examples(features, hears_gold=self._config.feedback == "gold")

    def rounds(
        self, features: Sequence[Features], answer_to: Callable[[Turn], Answer]
    ) -> Iterator[list[Example]]:
        """One will do, since the scan hears its own answers."""
        yield self._examples(features, hears_gold=False)

    def history(self, asked: HistoryMode) -> HistoryMode | None:
        modes: dict[str, HistoryMode] = {"gold": asked, "predicted": "predicted"}
        return modes.get(self._config.feedback)

    def rate_factor(self, weight: str) -> float:
        if re.match(r"rule\.(inner\.)?(passage|question)_gate\.", weight):
            return self._config.gate_rate
        return self._config.tuning_rate if weight.startswith("encoder.") else 1.0

    def is_large_kernel(self, weight: str) -> bool:
        return birnn_part(weight) == "kernels" or super().is_large_kernel(weight)

    def build(
        self,
        spec: FeatureSpec,
        *,
        dialog_acts: bool,
        dtype: DTypeLike,
        platform: str,
        rngs: nnx.Rngs,
    ) -> Grmr:
        return Grmr(self._config, spec, dialog_acts=dialog_acts, dtype=dtype, rngs=rngs)

    def max_answer_tokens(self, dataset: Dataset) -> int:
        # Words and marks, of which spaCy seldom finds more.
        lengths = (len(re.findall(r"\w+|\S", text)) for text in own_answers(dataset))
        return max([LAYOUTS[dataset.layout].MAX_ANSWER_TOKENS, *lengths])

    def vocabularies(self, spec: FeatureSpec) -> dict[str, Mapping[str, int]]:
        tables = {"pos.embedding": spec.pos_tags, "ner.embedding": spec.ner_tags}
        rows = {name: {tag: row for row, tag in enumerate(tags)} for name, tags in tables.items()}
        return {**rows, **super().vocabularies(spec)}

    def recurring(self, shape: Shape) -> Shape:
        return shape.coarse()

    def _examples(self, features: Sequence[Features], *, hears_gold: bool) -> list[Example]:
        chosen = partial(replace, hears_gold=hears_gold, aligner=self.aligner)
        return [chosen(example) for part in features for example in part.conversations]
