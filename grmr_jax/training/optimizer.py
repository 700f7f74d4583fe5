"""The optimiser and its learning rate."""

from collections.abc import Callable

import optax

from grmr_jax.layers.model_def import Weights
from grmr_jax.training.config import TrainConfig


def learning_rate(config: TrainConfig, steps_per_epoch: int) -> optax.Schedule:
    peak, total = config.learning_rate, config.total_steps(steps_per_epoch)
    warm = int(config.warmup * total)
    if config.schedule == "linear":
        decay = optax.linear_schedule(peak, 0, total - warm)
    else:
        halvings = {max(epoch * steps_per_epoch - warm, 0): 0.5 for epoch in config.halve_after}
        decay = optax.piecewise_constant_schedule(peak, halvings)
    return optax.join_schedules([lambda step: peak * (step + 1) / (warm + 1), decay], [warm])


def optimizer(
    config: TrainConfig, rate_factor: Callable[[str], float]
) -> optax.GradientTransformation:
    """At a rate of 1. The step applies the schedule, which so goes on past a skipped update."""

    def matrices(weights: Weights) -> dict[str, bool]:
        """Biases and norms don't decay."""
        return {name: weight.ndim > 1 for name, weight in weights.items()}

    def at_own_rates(updates: Weights, _weights: Weights) -> Weights:
        return {name: update * rate_factor(name) for name, update in updates.items()}

    rule = optax.adamw if config.optimizer == "adamw" else optax.adamaxw
    return optax.chain(
        optax.clip_by_global_norm(config.clip_norm),
        rule(1.0, weight_decay=config.weight_decay, mask=matrices),
        optax.stateless(at_own_rates),
    )
