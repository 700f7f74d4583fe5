"""The `answers` section of the config."""

from grmr_jax.settings import Count, Section


class AnswerConfig(Section):
    """How logits become answers."""

    max_tokens: Count | None = None
    """The longest span. `null` is 15 tokens for GRMR trained on CoQA, 35 on QuAC, and 40 word
    pieces for the BERT reader. Your own longer answers, or a parent's limit, raise it."""
    unknown_threshold: float | None = None
    """By how much "unknown" must outscore the best other answer. `null` is the value with the best
    F1 on dev, or without dev data that of `train.init_from`, or 0."""
