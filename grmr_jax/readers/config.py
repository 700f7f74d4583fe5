"""What every reader's settings, and the record of its features, have in common."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from grmr_jax.settings import Precision, Section, Settings, Size
from grmr_jax.text.encoders import Architecture, EncoderSpec

HistoryMode = Literal["gold", "predicted"]
Feedback = Literal["none", "predicted", "gold"]


def fed_back(feedback: Feedback, asked: HistoryMode) -> HistoryMode | None:
    """Whose answers a memory rule is given, when an evaluation asks for these."""
    return None if feedback == "none" else asked if feedback == "gold" else "predicted"


class ModelConfig(Section):
    """The config's `model` section. A reader's own gives `reader` its name as the default."""

    ADJUSTABLE: ClassVar[tuple[str, ...]] = ()  # Keys that may change a trained model's answers.
    INCIDENTAL: ClassVar[tuple[str, ...]] = ()  # Keys that change only how results are computed.
    COMPARED: ClassVar[dict[str, Any]] = {}  # What `grmr check` sets to compare two precisions.
    USES_FEATURES: ClassVar[bool] = False  # Whether the config's `features` section applies.

    reader: str
    encoder: str | None = None
    positions: int | None = Field(default=None, ge=16, le=2**16)
    """How many [positions the encoder knows](bert.md#known-positions). With `null`, all of them."""
    adapters: Size | None = None
    """The rank of [adapters](own-data.md#adapters), which learn in the encoder's place."""
    precision: Precision = "auto"
    """The type of the large products' operands. `auto` is bfloat16 where the hardware has it."""

    @model_validator(mode="after")
    def check_encoder(self) -> Self:
        for key in "positions", "adapters":
            if getattr(self, key) and not self.encoder:
                raise ValueError(f"model.{key} needs a pretrained model.encoder")
        return self

    def known_positions(self, sizes: Architecture) -> int:
        return min(self.positions or sizes.max_tokens, sizes.max_tokens)

    @property
    def rule(self) -> tuple[str, dict[str, Any]] | None:
        """The name and settings of its memory rule, if it has one."""
        return None

    @property
    def rule_width(self) -> int:
        """That of the states which its memory rule gets."""
        return 0

    @property
    def max_cpu_devices(self) -> int:
        """Into how many devices a command splits a CPU. Large products keep all cores busy."""
        return 1

    def heard(self, asked: HistoryMode) -> HistoryMode | None:
        """Whose earlier answers the model gets, if any, when an evaluation asks for these."""
        return None


class Spec(Settings):
    """What a trained model must find unchanged in any features that it reads."""

    SOURCES: ClassVar[set[str]] = set()  # Fingerprints that may differ if the user says so.

    def encoder_spec(self) -> EncoderSpec | None:
        return None

    def differences(self, other: "Spec") -> set[str]:
        return {name for name, value in self if value != getattr(other, name)}


class PieceSpec(Spec, EncoderSpec):
    """That of a reader whose only features are an encoder's word pieces."""

    def encoder_spec(self) -> EncoderSpec:
        return EncoderSpec(**dict(self))
