"""The `answers` section of the config."""

from pydantic import PositiveInt

from grmr_jax.settings import Settings


class AnswerConfig(Settings):
    max_tokens: PositiveInt | None = None  # None: 15 for a model of CoQA, 35 for one of QuAC.
    # By how much "unknown" must outscore the best other answer. None: tuned on dev, or else 0.
    unknown_threshold: float | None = None
