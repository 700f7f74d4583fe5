"""The scan reader's settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, NonNegativeFloat, PositiveFloat, model_validator

from grmr_jax.readers.config import Feedback, HistoryMode, ModelConfig, fed_back
from grmr_jax.readers.turns import Remat
from grmr_jax.settings import Count, Rate, Size

Share = Annotated[float, Field(ge=0, le=1)]
Tokens = Annotated[int, Field(ge=2, le=2**16)]


class ScanConfig(ModelConfig):
    """These apply with `model.reader=scan`. Lengths are in word pieces."""

    ADJUSTABLE = "kept_tokens", "router_weight", "positions"
    INCIDENTAL = ("remat",)
    COMPARED = {"own_answers": 0}  # Rounding could change an answer, and all later turns with it.

    reader: Literal["scan"] = "scan"
    encoder: str = "deepset/tinyroberta-squad2"
    """A name on the Hugging Face Hub, or a folder."""
    kept_tokens: Tokens = 128
    """How much of the passage a turn reads. It can be changed after training."""
    router_weight: NonNegativeFloat = 0.5
    """How far an answer's score [follows the router's](scan.md#settings). Training ignores it."""
    training_tokens: Tokens | None = None
    """How much a turn reads in training. With `null`, that is `kept_tokens`."""
    question_tokens: int = Field(default=64, ge=16, le=256)
    """A longer question loses its end."""
    history_tokens: int = Field(default=32, ge=0, le=128)
    """Earlier turns are written before the question while the whole is no longer than this."""
    marks: bool = True
    """Whether the router and the encoder are shown where the earlier answers were."""
    memory: str = "gated"
    """A [memory rule](lab.md#rules), or [your own](own-rule.md) as `module:Class`."""
    memory_settings: dict[str, JsonValue] = {}
    """The rule's own settings. `model.memory_settings.KEY` sets one."""
    memory_width: Size = 32
    """The width of the states that the rule keeps."""
    feedback: Feedback = "none"
    """Whose [last answer the memory is given](lab.md#feeding-back-the-last-answer)."""
    recall_into: Literal["encoder", "pointer"] = "encoder"
    """Where [what the rule recalls](scan.md#memory-rules) enters."""
    dropout: Rate = 0.1
    """The rate of dropout on the encoder's states. It is rounded to the nearest 1/256."""
    own_answers: Share = 0.25
    """The share of training turns after which the model hears its own answer, not the gold one."""
    distractors: Share = 0.3
    """The share of training examples whose passage is hidden among others."""
    training_turns: Count | None = 4
    """Training cuts conversations into parts of this many turns, each with a new memory."""
    tuning_rate: NonNegativeFloat = 1.0
    """Multiplies the encoder's learning rate. 0 freezes it."""
    history_rate: PositiveFloat = 25.0
    """Multiplies the learning rate of the rule and of all else that tells of the history."""
    router_rate: PositiveFloat = 200.0
    """Multiplies the learning rate of the router, and of what steers the pointer."""
    remat: Remat = "none"
    """What is [stored of a turn](accelerators.md#memory) for the backward pass."""

    @model_validator(mode="after")
    def check_steering(self) -> Self:
        if self.recall_into != "pointer":
            return self
        if self.history_tokens or self.marks or self.distractors:
            raise ValueError(
                "with model.recall_into=pointer the encoder sees only the question and its "
                "passage, so set model.history_tokens=0, model.marks=false and model.distractors=0"
            )
        for key in "dropout", "tuning_rate", "router_weight":
            if getattr(self, key) not in (0, ScanConfig.model_fields[key].default):
                raise ValueError(
                    f"model.{key} has no effect with model.recall_into=pointer, where the encoder "
                    "and the router are frozen. Set it to 0"
                )
        return self

    @property
    def rule(self) -> tuple[str, dict[str, Any]]:
        return self.memory, self.memory_settings

    @property
    def rule_width(self) -> int:
        return self.memory_width

    @property
    def rule_feedback(self) -> Feedback:
        """The rule `none` carries nothing, not even an answer."""
        return "none" if self.memory == "none" else self.feedback

    def heard(self, asked: HistoryMode) -> HistoryMode | None:
        return asked if self.history_tokens or self.marks else fed_back(self.rule_feedback, asked)


TRAINING = {
    "epochs": 2,
    "batch_size": 4,
    "shapes": 2,
    "optimizer": "adamw",
    "learning_rate": 5e-5,
    "warmup": 0.1,
    "schedule": "linear",
    "weight_decay": 0.01,
    "clip_norm": 1.0,
}
