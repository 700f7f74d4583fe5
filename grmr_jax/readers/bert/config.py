"""The BERT reader's settings. The defaults are the ImpFeat paper's main row."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat

from grmr_jax.readers.config import HistoryMode, ModelConfig
from grmr_jax.settings import Count, Rate, Size, listed

MethodName = Literal[
    "none", "phqa", "pha", "hae", "poshae", "att_phqa", "att_pha", "impfeat", "markers"
]


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names)) or ("none",)


Methods = Annotated[tuple[MethodName, ...], BeforeValidator(listed), AfterValidator(_distinct)]


class BertConfig(ModelConfig):
    """These apply with `model.reader=bert`. Lengths are in word pieces."""

    ADJUSTABLE = ("selection",)
    COMPARED = {"attention_dropout": 0}  # Or the fused kernel would be left out.

    reader: Literal["bert"] = "bert"
    encoder: str = "google-bert/bert-base-uncased"
    """A name on the Hugging Face Hub, or a folder."""
    dropout: Rate = 0.1
    """The rate of dropout on states. It is rounded to the nearest 1/256."""
    attention_dropout: Rate = 0.1
    """The rate of dropout on attention weights."""

    window: Size = 384
    """The most pieces that the encoder reads at once, including the question."""
    stride: Count = 128
    """How far each window advances."""
    question_tokens: Size = 64
    """The most pieces for the question together with any history that is written before it."""
    other_windows: float = Field(default=1.0, ge=0, le=1)
    """Training keeps one window for each question, and this share of the rest."""

    history: Methods = ("impfeat",)
    """A [history method](bert.md#history-methods), or a list of them."""
    history_turns: Count | None = None
    """How many earlier turns the methods see. With `null`, each sees its published number."""
    history_rate: PositiveFloat = 1.0
    """Multiplies the learning rate of the methods' own weights."""
    attention_rate: PositiveFloat | None = None
    """Takes the place of `history_rate` for `U` and `D` in Eq. 1, unless it is `null`."""
    turn_tokens: Count = 64
    """ImpFeat's `M`. A longer history turn loses its end."""
    attention_width: Size = 128
    """ImpFeat's `d`, in Eq. 1."""
    attention_inputs: Literal["normalised", "raw"] = "normalised"
    """What `U` is applied to in Eq. 1. With raw embeddings the attention starts out uniform."""
    history_padding: Literal["attended", "masked"] = "attended"
    """Whether Eq. 2 runs over the history's padding, which draws the words that match nothing."""
    turn_ages: bool = False
    """Extends ImpFeat with a learned vector for [each turn's age](bert.md#turn-ages)."""
    phrase_tokens: int = Field(default=1, ge=1, le=8)
    """Extends Eq. 1 to match [phrases](bert.md#turn-ages) of this length instead of words."""
    selection: Literal["top", "off", "random"] = "top"
    """How ImpFeat selects among the earlier turns."""
    selected_turns: Count = 3
    """ImpFeat's `s`, the number of turns that are selected."""

    def heard(self, asked: HistoryMode) -> HistoryMode:
        return asked


# The ImpFeat paper's recipe.
TRAINING = {
    "epochs": None,
    "max_steps": 58_000,
    "batch_size": 12,
    "shapes": 4,
    "optimizer": "adamw",
    "learning_rate": 3e-5,
    "warmup": 0.1,
    "schedule": "linear",
    "weight_decay": 0.01,
    "clip_norm": 1.0,
}
