"""GRMR's settings, and the sizes that it takes from its features."""

from typing import Any, Literal

from pydantic import JsonValue, NonNegativeFloat, PositiveFloat

from grmr_jax.readers.config import Feedback, HistoryMode, ModelConfig, Spec, fed_back
from grmr_jax.readers.turns import Remat
from grmr_jax.settings import Count, Rate, Size
from grmr_jax.text.encoders import EncoderSpec


class GrmrConfig(ModelConfig):
    """These apply with `model.reader=grmr`, which is the default."""

    INCIDENTAL = "remat", "unroll"
    USES_FEATURES = True

    reader: Literal["grmr"] = "grmr"
    hidden: Size = 128
    """Units in each direction of an LSTM."""
    cell: Literal["lstm", "mingru"] = "lstm"
    """The cell of the layers that run over tokens."""
    pos_width: Size = 12
    """The width of the POS tags' embeddings."""
    ner_width: Size = 8
    """The width of the entity tags' embeddings."""
    dropout: Rate = 0.4
    """The rate of dropout on each LSTM's input."""
    memory: str = "gated"
    """A [memory rule](lab.md#rules), or [your own](own-rule.md) as `module:Class`."""
    memory_settings: dict[str, JsonValue] = {}
    """The rule's own settings. `model.memory_settings.KEY` sets one."""
    feedback: Feedback = "none"
    """Whose [last answer the memory is given](lab.md#feeding-back-the-last-answer)."""
    encoder: str | None = None
    """A [pretrained encoder](lab.md#grmr-on-a-pretrained-encoder), by Hub name or folder."""
    tuning_rate: NonNegativeFloat = 0.0
    """Multiplies the encoder's learning rate. 0 freezes it."""
    self_attention: Literal["raw", "projected"] = "raw"
    """Whether Eq. 6 compares the states as they are, or projects them first."""
    pointer_query: Literal["question", "memory"] = "question"
    """What Eq. 9 points with: the current question, as in the paper, or the rule's `query`."""
    gate_rate: PositiveFloat = 0.02
    """Multiplies the learning rate of the gates of Eq. 3 and 8, which at the full rate can shut
    before the memory is of any use."""
    remat: Remat | Literal["auto"] = "auto"
    """What is [stored of a turn](accelerators.md#memory) for the backward pass. `auto` is
    `none` for batches that an accelerator has room for, and otherwise `turn`."""
    unroll: Count | Literal["auto", "kernel"] = "auto"
    """Tokens in one pass of an LSTM's loop, up to 128. `auto` is 1 on a CPU and 8 elsewhere.
    `kernel` puts [the whole loop in one kernel](accelerators.md#tuning) on an H100 or H200."""

    @property
    def rule(self) -> tuple[str, dict[str, Any]]:
        return self.memory, self.memory_settings

    @property
    def rule_width(self) -> int:
        return 2 * self.hidden

    @property
    def encoder_rate(self) -> float:
        """Adapters are there to learn. At this share of GRMR's own rate they get a usual one."""
        return self.tuning_rate or (0.01 if self.adapters else 0.0)

    @property
    def max_cpu_devices(self) -> int:
        """A token loop keeps one core busy. Each device holds a copy of all weights, though."""
        return 2 if self.encoder else 8

    def heard(self, asked: HistoryMode) -> HistoryMode | None:
        return fed_back(self.feedback, asked)


class FeatureSpec(Spec):
    SOURCES = {"pipeline", "vectors"}

    pipeline: str  # Fingerprints.
    vectors: str
    word_width: Size
    pos_tags: tuple[str, ...]
    ner_tags: tuple[str, ...]
    encoder: EncoderSpec | None = None

    def encoder_spec(self) -> EncoderSpec | None:
        return self.encoder
