"""What a memory rule costs by itself, on a passage of a usual length."""

import timeit
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from grmr_jax.memory.check import bare_turn
from grmr_jax.memory.rule import Encoded
from grmr_jax.memory.rules import find_rule
from grmr_jax.modes import usual_modes

TOKENS, QUESTION_TOKENS = 512, 16


class Cost(NamedTuple):
    weights: int
    carry_bytes: int
    turn_seconds: float  # On this machine, now.


@usual_modes()
def rule_cost(name: str, settings: Mapping[str, Any], width: int) -> Cost:
    def text(tokens: int) -> Encoded:
        return Encoded(jnp.ones((tokens, width)), jnp.ones(width), jnp.ones(tokens, bool))

    rule = find_rule(name, settings)(width, rngs=nnx.Rngs(0))
    passage, question = text(TOKENS), text(QUESTION_TOKENS)
    turn, memory = jax.jit(partial(bare_turn, rule)), rule.start(passage)
    times = timeit.repeat(
        lambda: jax.block_until_ready(turn(passage, memory, question)), number=1, repeat=50
    )
    return Cost(
        sum(leaf.size for leaf in jax.tree.leaves(nnx.state(rule))),
        sum(jnp.asarray(leaf).nbytes for leaf in jax.tree.leaves(memory)),
        min(times),
    )
