"""The `answers` section of the config."""

from pydantic import PositiveInt

from grmr_jax.settings import Settings


class AnswerConfig(Settings):
    max_tokens: PositiveInt | None = None  # None: the reader's limit for its training data.
    # By how much "unknown" must outscore the best other answer. None: tuned on dev, or else 0.
    unknown_threshold: float | None = None
