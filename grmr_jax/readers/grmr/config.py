"""GRMR's settings, and the sizes that it takes from its features."""

from typing import Literal

from pydantic import JsonValue, NonNegativeFloat, PositiveFloat

from grmr_jax.settings import Count, Precision, Rate, Section, Settings, Size
from grmr_jax.text.encoders import EncoderSpec

Remat = Literal["turn", "keep_products", "none"]


class GrmrConfig(Section):
    """With `model.reader=grmr`, the default."""

    reader: Literal["grmr"] = "grmr"
    hidden: Size = 128
    """Units in each direction of an LSTM."""
    cell: Literal["lstm", "mingru"] = "lstm"
    """Of the layers that run over tokens."""
    pos_width: Size = 12
    """Of the POS tags' embeddings."""
    ner_width: Size = 8
    """Of the entity tags' embeddings."""
    dropout: Rate = 0.4
    """On each LSTM's input."""
    memory: str = "gated"
    """A [memory rule](lab.md#rules), or [your own](own-rule.md) as `module:Class`."""
    memory_settings: dict[str, JsonValue] = {}
    """The rule's own settings. `model.memory_settings.KEY` sets one."""
    feedback: Literal["none", "predicted", "gold"] = "none"
    """Whose [last answer the memory hears](lab.md#hearing-the-last-answer)."""
    encoder: str | None = None
    """A [pretrained one](lab.md#grmr-on-a-pretrained-encoder): a name on the Hub, or a folder."""
    tuning_rate: NonNegativeFloat = 0.0
    """Multiplies the encoder's learning rate. 0 freezes it."""
    self_attention: Literal["raw", "projected"] = "raw"
    """In Eq. 6."""
    pointer_query: Literal["question", "memory"] = "question"
    """What Eq. 9 points with: the current question, as in the paper, or the rule's `query`."""
    gate_rate: PositiveFloat = 0.02
    """Multiplies the learning rate of the gates of Eq. 3 and 8, which at the full rate can shut
    before the memory is of any use."""
    precision: Precision = "auto"
    """Of the large products' operands. `auto` is bfloat16 where the hardware has it."""
    remat: Remat = "turn"
    """What is [stored of a turn](accelerators.md#memory) for the backward pass."""
    unroll: Count = 1
    """Tokens in one pass of an LSTM's loop. More than 128 count as 128."""


class FeatureSpec(Settings):
    """What a model must find unchanged in any features that it reads."""

    pipeline: str  # Fingerprints.
    vectors: str
    word_width: Size
    pos_tags: tuple[str, ...]
    ner_tags: tuple[str, ...]
    encoder: EncoderSpec | None = None
