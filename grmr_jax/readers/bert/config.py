"""The BERT reader's settings. The defaults are the ImpFeat paper's main row."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from grmr_jax.settings import Precision, Rate, Settings, listed

MethodName = Literal[
    "none", "phqa", "pha", "hae", "poshae", "att_phqa", "att_pha", "impfeat", "markers"
]


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names)) or ("none",)


Methods = Annotated[tuple[MethodName, ...], BeforeValidator(listed), AfterValidator(_distinct)]


class BertConfig(Settings):
    reader: Literal["bert"] = "bert"
    encoder: str = "google-bert/bert-base-uncased"  # A name on the Hugging Face Hub, or a folder.
    dropout: Rate = 0.1
    attention_dropout: Rate = 0.1
    precision: Precision = "auto"

    window: PositiveInt = 384  # In word pieces, as are all lengths here.
    stride: PositiveInt = 128
    question_tokens: PositiveInt = 64
    # Training keeps one window for each question, and this share of its other windows.
    other_windows: float = Field(default=1.0, ge=0, le=1)

    history: Methods = ("impfeat",)
    history_turns: PositiveInt | None = None  # None: each method's published number.
    history_rate: PositiveFloat = 1.0  # Multiplies the learning rate of the methods' weights.
    turn_tokens: PositiveInt = 64  # M
    attention_width: PositiveInt = 128  # d
    selection: Literal["top", "off", "random"] = "top"
    selected_turns: PositiveInt = 3  # s
