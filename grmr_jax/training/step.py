"""The state of training, and the compiled step that advances it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from grmr_jax.layers.blueprint import Weights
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
    turns: Int[Array, ""]
    gradient_norm: Float[Array, ""]
    learning_rate: Float[Array, ""]


class Stepper:
    def __init__(
        self,
        loss: Loss,
        config: TrainConfig,
        steps_per_epoch: int,
        devices: Devices,
        rate_factor: Callable[[str], float],
    ) -> None:
        self._loss, self._config, self._devices = loss, config, devices
        self._schedule = learning_rate(config, steps_per_epoch)
        self._optimizer = optimizer(config, self._schedule, rate_factor)
        self._compiled = devices.jit(self._step, donate=(0,))

    def start(self, weights: Weights) -> State:
        average = jax.tree.map(jnp.copy, weights) if self._config.average_decay else None
        return State(weights, self._optimizer.init(weights), average)

    def __call__(self, state: State, batch: Any, step: int) -> tuple[State, Report]:
        """Uses up `state`, whose buffers become the next state's."""
        return self._compiled(state, batch, step, self._config.seed)

    def _step(self, state: State, batch: Any, step: Array, seed: Array) -> tuple[State, Report]:
        # Keyed by step and by row, dropout is the same after a restart and on any devices.
        key = jax.random.fold_in(jax.random.key(seed), step)
        keys = jax.vmap(lambda row: jax.random.fold_in(key, row))(jnp.arange(self._devices.rows))
        (total, turns), gradients = self._devices.map(self._sums, SHARED)(
            state.weights, (batch, keys)
        )
        loss, gradients = optax.tree.scale(1 / jnp.maximum(turns, 1), (total, gradients))

        updates, moments = self._optimizer.update(gradients, state.optimizer, state.weights)
        weights = optax.apply_updates(state.weights, updates)
        # The average forgets quickly at first, so that it soon holds nothing of the random start.
        decay = jnp.minimum(self._config.average_decay, (1 + step) / (10 + step))
        average = state.average and optax.incremental_update(weights, state.average, 1 - decay)
        report = Report(loss, turns, optax.tree.norm(gradients), self._schedule(step))
        return State(weights, moments, average), report

    def _sums(self, weights: Weights, rows: tuple[Any, PRNGKeyArray]) -> Any:
        return jax.lax.psum(jax.value_and_grad(self._loss, has_aux=True)(weights, *rows), AXIS)
