"""The rules that `model.memory` can name."""

from collections.abc import Callable
from functools import partial

from grmr_jax.errors import UserError
from grmr_jax.memory.gated import GatedMemory
from grmr_jax.memory.rule import MemoryRule

RULES: dict[str, Callable[..., MemoryRule]] = {
    "gated": GatedMemory,
    # The rows of the paper's Table 2, in its order.
    "no_question_memory": partial(GatedMemory, question="off"),
    "no_passage_gate": partial(GatedMemory, passage="ungated"),
    "no_passage_memory": partial(GatedMemory, passage="off"),
    "none": partial(GatedMemory, passage="off", question="off"),
}


def find_rule(name: str) -> Callable[..., MemoryRule]:
    if name not in RULES:
        raise UserError(f"model.memory: there is no rule {name!r}. Choose from {', '.join(RULES)}.")
    return RULES[name]
