"""GRMR's part in a run."""

from collections.abc import Sequence
from pathlib import Path

from flax import nnx
from jax.typing import DTypeLike

from grmr_jax.data.conversations import Dataset
from grmr_jax.data.sources import LAYOUTS
from grmr_jax.memory.rules import find_rule
from grmr_jax.readers.examples import Example
from grmr_jax.readers.grmr.config import FeatureSpec, GrmrConfig
from grmr_jax.readers.grmr.features import open_features, prepare
from grmr_jax.readers.grmr.model import Grmr
from grmr_jax.readers.recipe import Features, Recipe
from grmr_jax.text import pipelines, vectors
from grmr_jax.text.config import FeatureConfig


class GrmrRecipe(Recipe):
    UNIT = "turns"
    MAX_CPU_DEVICES = 8

    def __init__(self, config: GrmrConfig, features: FeatureConfig) -> None:
        find_rule(config.memory)
        self._config, self._features = config, features

    def check_sources(self) -> None:
        pipelines.fingerprint(self._features.spacy)
        vectors.fingerprint(self._features.vectors)

    def prepare(self, dataset: Dataset) -> Path:
        return prepare(dataset, self._features)

    def open(self, folder: Path) -> Features:
        return open_features(folder)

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
        return LAYOUTS[dataset.layout].MAX_ANSWER_TOKENS
