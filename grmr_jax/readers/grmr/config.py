"""GRMR's settings, and the sizes that it takes from its features."""

from typing import Literal

from pydantic import JsonValue, NonNegativeFloat, PositiveInt

from grmr_jax.settings import Precision, Rate, Settings
from grmr_jax.text.encoders import EncoderSpec

Remat = Literal["turn", "keep_products", "none"]


class GrmrConfig(Settings):
    reader: Literal["grmr"] = "grmr"
    hidden: PositiveInt = 128  # For each direction of an LSTM.
    cell: Literal["lstm", "mingru"] = "lstm"  # Of the layers that run over tokens.
    pos_width: PositiveInt = 12
    ner_width: PositiveInt = 8
    dropout: Rate = 0.4
    memory: str = "gated"  # A rule's name, or module:Class.
    memory_settings: dict[str, JsonValue] = {}
    feedback: Literal["none", "predicted", "gold"] = "none"  # Whose last answer the memory hears.
    encoder: str | None = None  # A pretrained one, whose states join the word vectors.
    tuning_rate: NonNegativeFloat = 0.0  # Multiplies the encoder's learning rate. 0 freezes it.
    self_attention: Literal["raw", "projected"] = "raw"
    pointer_query: Literal["memory", "question"] = "memory"
    precision: Precision = "auto"
    remat: Remat = "turn"
    unroll: PositiveInt = 1  # Tokens in one pass of an LSTM's loop.


class FeatureSpec(Settings):
    """What a model must find unchanged in any features that it reads."""

    pipeline: str  # Fingerprints.
    vectors: str
    word_width: int
    pos_tags: tuple[str, ...]
    ner_tags: tuple[str, ...]
    encoder: EncoderSpec | None = None
