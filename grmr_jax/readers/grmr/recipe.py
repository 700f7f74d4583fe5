"""GRMR's part in a run."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from flax import nnx
from jax.typing import DTypeLike

from grmr_jax.data.conversations import Dataset
from grmr_jax.data.plan import Shape
from grmr_jax.data.sources import LAYOUTS
from grmr_jax.memory.rules import find_rule
from grmr_jax.readers.examples import Example
from grmr_jax.readers.grmr.config import FeatureSpec, GrmrConfig
from grmr_jax.readers.grmr.features import open_features, prepare
from grmr_jax.readers.grmr.featuriser import Featuriser
from grmr_jax.readers.grmr.model import Grmr
from grmr_jax.readers.recipe import Features, Recipe, own_answers
from grmr_jax.text import pipelines, vectors
from grmr_jax.text.config import FeatureConfig


class GrmrRecipe(Recipe):
    UNIT = "turns"
    MAX_CPU_DEVICES = 8

    def __init__(self, config: GrmrConfig, features: FeatureConfig) -> None:
        find_rule(config.memory)
        self._config, self._features = config, features

    @cached_property
    def featuriser(self) -> Featuriser:
        return Featuriser(self._features)

    def check_sources(self) -> None:
        pipelines.fingerprint(self._features.spacy)
        vectors.fingerprint(self._features.vectors)

    def prepare(self, dataset: Dataset) -> Path:
        return prepare(dataset, self._features)

    def open(self, folder: Path) -> Features:
        return open_features(folder)

    def featurise(self, dataset: Dataset) -> Features:
        examples = self.featuriser.examples(dataset.with_turns())
        return Features(None, self.featuriser.spec, dataset, examples)

    def examples(self, features: Sequence[Features]) -> list[Example]:
        return [example for part in features for example in part.conversations]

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

    def vocabularies(self, spec: FeatureSpec) -> Mapping[str, Mapping[str, int]]:
        tables = {"pos.embedding": spec.pos_tags, "ner.embedding": spec.ner_tags}
        return {name: {tag: row for row, tag in enumerate(tags)} for name, tags in tables.items()}

    def recurring(self, shape: Shape) -> Shape:
        return shape.coarse()
