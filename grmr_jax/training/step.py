"""The state of training, and the compiled step that advances it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from grmr_jax.layers.model_def import Weights
from grmr_jax.training import footprint
from grmr_jax.training.config import TrainConfig
from grmr_jax.training.devices import AXIS, SHARED, Devices
from grmr_jax.training.optimizer import learning_rate, optimizer

# From weights, some rows of a batch and a key for each row: the summed loss, and over how many.
Loss = Callable[[Weights, Any, PRNGKeyArray], tuple[Float[Array, ""], Int[Array, ""]]]


class State(NamedTuple):
    weights: Weights
    optimizer: optax.OptState
    average: Weights | None

    @property
    def served(self) -> Weights:
        """The weights that are evaluated and handed to users."""
        return self.average or self.weights


class Report(NamedTuple):
    loss: Float[Array, ""]
    turns: Float[Array, ""]
    gradient_norm: Float[Array, ""]
    learning_rate: Float[Array, ""]
    finite: Bool[Array, ""]


class Stepper:
    def __init__(
        self,
        loss: Loss,
        shapes: Weights,
        config: TrainConfig,
        steps_per_epoch: int,
        devices: Devices,
        rate_factor: Callable[[str], float],
    ) -> None:
        self._loss, self._config, self._devices = loss, config, devices
        self._schedule = learning_rate(config, steps_per_epoch)
        self._optimizer = optimizer(config, rate_factor)
        self._learning = [name for name in shapes if rate_factor(name)]  # The rest are frozen.
        self.rows = devices.rows * config.accumulate
        self.shapes: State = jax.eval_shape(self._start, shapes)
        self._shardings = jax.tree.map(
            lambda leaf: devices.sharding(leaf.shape) if config.shard_state else devices.shared,
            self.shapes,
        )
        self._jitted = devices.jit(self._step, (self._shardings, devices.shared), donate=(0,))

    def start(self, weights: Weights) -> State:
        placed = self._devices.place(weights, self._shardings.weights)
        return self._devices.jit(self._start, self._shardings)(placed)

    def place(self, state: State) -> State:
        return self._devices.place(state, self._shardings)

    def __call__(self, state: State, batch: Any, step: int) -> tuple[State, Report]:
        """Uses up `state`, whose buffers become the next state's."""
        return self._jitted(state, batch, step, self._config.seed)

    def trace(self, state: State, batch: Any) -> jax.stages.Traced:
        return self._jitted.trace(state, batch, 0, self._config.seed)

    def dry_run(self, state: State, padding: Any) -> State:
        """A step on nothing but padding, which needs a real one's memory and changes nothing."""
        footprint.check_fit(self.trace(state, padding).lower().compile(), self._devices)
        footprint.release_freed()
        return jax.block_until_ready(self(state, padding, 0))[0]

    def _start(self, weights: Weights) -> State:
        average = jax.tree.map(jnp.copy, weights) if self._config.average_decay else None
        return State(weights, self._optimizer.init(self._learned(weights)), average)

    def _learned(self, weights: Weights) -> Weights:
        return {name: weights[name] for name in self._learning}

    def _step(self, state: State, batch: Any, step: Array, seed: Array) -> tuple[State, Report]:
        # Keyed by step and by row, dropout is the same after a restart and on any devices.
        key = jax.random.fold_in(jax.random.key(seed), step)
        keys = jax.vmap(partial(jax.random.fold_in, key))(jnp.arange(self.rows))
        (total, turns), gradients = self._devices.map(self._sums, SHARED)(
            state.weights, (batch, keys)
        )
        loss, gradients = optax.tree.scale(1 / jnp.maximum(turns, 1), (total, gradients))
        norm, rate = optax.tree.norm(gradients), self._schedule(step)

        old_average = state.average and self._learned(state.average)
        old = State(self._learned(state.weights), state.optimizer, old_average)
        updates, moments = self._optimizer.update(gradients, old.optimizer, old.weights)
        weights = optax.apply_updates(old.weights, optax.tree.scale(rate, updates))
        # The average forgets quickly at first, so that it soon holds nothing of the random start.
        decay = jnp.minimum(self._config.average_decay, (1 + step) / (10 + step))
        average = old.average and optax.incremental_update(weights, old.average, 1 - decay)

        finite = jnp.isfinite(loss) & jnp.isfinite(norm)
        new = optax.tree.where(finite & (turns > 0), State(weights, moments, average), old)
        average = state.average and state.average | new.average
        state = State(state.weights | new.weights, new.optimizer, average)
        return state, Report(loss, turns, norm, rate, finite)

    def _sums(self, weights: Weights, rows: tuple[Any, PRNGKeyArray]) -> Any:
        """The loss, turns and gradients of all devices' rows. Each takes its own part by part."""
        count, learned = self._config.accumulate, self._learned(weights)

        def sums(part: tuple[Any, PRNGKeyArray]) -> Any:
            def loss(learned: Weights) -> tuple[Array, Array]:
                total, turns = self._loss(weights | learned, *part)
                # As a float it is summed with the gradients. By itself it would be summed early,
                # and one CPU device could wait for that through the whole of another's step.
                return total, turns.astype(jnp.float32)

            return jax.value_and_grad(loss, has_aux=True)(learned)

        def add(total: Any, part: tuple[Any, PRNGKeyArray]) -> tuple[Any, None]:
            return optax.tree.add(total, sums(part)), None

        if count == 1:  # Spares a running total as large as the weights.
            return jax.lax.psum(sums(rows), AXIS)
        parts = jax.tree.map(lambda leaf: leaf.reshape(count, -1, *leaf.shape[1:]), rows)
        zeros = (jnp.float32(0), jnp.float32(0)), optax.tree.zeros_like(learned)
        return jax.lax.psum(jax.lax.scan(add, zeros, parts)[0], AXIS)
