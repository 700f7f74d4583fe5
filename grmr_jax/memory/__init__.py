"""Rules for what a reader carries from one turn to the next, and all that a new one needs."""

from grmr_jax.layers.attention import masked_softmax
from grmr_jax.layers.pointer import Logits
from grmr_jax.memory.check import RuleError, check_rule
from grmr_jax.memory.rule import Encoded, MemoryRule

__all__ = ["Encoded", "Logits", "MemoryRule", "RuleError", "check_rule", "masked_softmax"]
