"""GRMR's settings, and the sizes that it takes from its features."""

from typing import Literal

from pydantic import Field, PositiveInt

from grmr_jax.settings import Settings


class GrmrConfig(Settings):
    hidden: PositiveInt = 128  # For each direction of an LSTM.
    pos_width: PositiveInt = 12
    ner_width: PositiveInt = 8
    dropout: float = Field(default=0.4, ge=0, lt=1)
    memory: str = "gated"
    self_attention: Literal["raw", "projected"] = "raw"
    pointer_query: Literal["memory", "question"] = "memory"
    precision: Literal["auto", "bfloat16", "float32"] = "auto"


class FeatureSpec(Settings):
    """What a model must find unchanged in any features that it reads."""

    pipeline: str  # Fingerprints.
    vectors: str
    word_width: int
    pos_tags: tuple[str, ...]
    ner_tags: tuple[str, ...]
