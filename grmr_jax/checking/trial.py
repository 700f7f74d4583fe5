"""A config's model on stand-in data, with random weights: a few steps of its run."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from grmr_jax.checking import stand_ins
from grmr_jax.checking.finding import Finding
from grmr_jax.checking.stand_ins import Size
from grmr_jax.data.plan import Batch, largest
from grmr_jax.layers.model_def import Weights
from grmr_jax.readers.examples import collate, plan_batches
from grmr_jax.runs import reader_types
from grmr_jax.runs.config import Config
from grmr_jax.runs.manifest import Manifest
from grmr_jax.runs.model import Model
from grmr_jax.training import footprint, hosts
from grmr_jax.training.devices import Devices
from grmr_jax.training.step import Report, State, Stepper

TIMED_SECONDS = 4
LONG_STEP = 15  # Seconds.
TOLERANCES = {"float32": (1e-4, 1e-2), "bfloat16": (1e-2, 0.15)}  # For the loss and its gradient.


class Pace(NamedTuple):
    """Of a batch with the run's mean length and number of turns."""

    rows: int
    tokens: int
    turns: int
    units: int  # Those that the loss counts.
    seconds: float
    compiling_seconds: float
    mean_seconds: float  # Of the run's steps.
    program_bytes: int  # What a device keeps for each shape that is compiled.


class Trial:
    def __init__(self, config: Config, sizes: Sequence[Size]) -> None:
        self._config, train = config, config.train
        self._encoder = stand_ins.encoder(config.model.encoder) if config.model.encoder else None
        reader_type = reader_types.to_train(config, self._encoder)
        features = reader_type.stand_in(dataset := stand_ins.conversations(sizes))
        self._manifest = Manifest(
            reader=config.model.reader,
            data={},
            features=features.spec,
            max_answer_tokens=features.max_answer_tokens,
            dialog_acts=False,
        )
        self.model = Model(config, self._manifest, reader_type)
        self._examples = reader_type.training_examples([features], train.seed)
        self.plan = plan_batches(self._examples, train.batch_size, train.shapes)
        self._epoch = self.plan.epoch(train.seed, 0)

        share = len(dataset.conversations) / len(sizes)
        self.steps_per_epoch = int(np.ceil(len(self._examples) / share / train.batch_size))
        # BERT trains on fewer windows than it answers from.
        answered = sum(len(each.turns) for each in reader_type.examples([features]))
        self.units_for_a_question = answered / sum(1 for _ in dataset.turns())
        model = self.model
        rates = lambda weight: model.role(weight).rate  # noqa: E731
        self.stepper = Stepper(
            model.loss, model.model_def.shapes, train, self.steps_per_epoch, model.devices, rates
        )

    def train(self) -> tuple[State, Pace, Finding]:
        """The largest batch once, and then a typical batch for some seconds."""
        stepper, typical = self.stepper, self._typical()
        state = stepper.start(self.model.model_def.init(0, {}))
        batch, began = self._placed(largest(self._epoch)[0]), time.perf_counter()
        stepper.trace(state, batch).lower().compile()
        compiling = time.perf_counter() - began
        state = stepper.dry_run(state, batch)
        batch, held = self._placed(typical), footprint.held_bytes(self.model.devices)
        stepper.trace(state, batch).lower().compile()
        program = max(footprint.held_bytes(self.model.devices) - held, 0)

        reports: list[Report] = []

        def time_steps(count: int) -> float:
            nonlocal state
            began = time.perf_counter()
            for _ in range(count):
                state, report = stepper(state, batch, len(reports))
                jax.block_until_ready(reports[-1:])  # As in a run, one step is always under way.
                reports.append(report)
            jax.block_until_ready(state)
            return (time.perf_counter() - began) / count

        seconds = time_steps(1)  # Unless it is long, the first step only warms up.
        [more] = hosts.highest(math.ceil(TIMED_SECONDS / seconds) if seconds < LONG_STEP else 0)
        seconds = time_steps(more) if more else seconds
        losses, units, *_, finite = np.array(jax.device_get(reports), float).T

        turns, mean_turns = self._turns(typical), np.mean(list(map(self._turns, self._epoch)))
        sizes = len(typical.examples), typical.shape.tokens, turns, int(units[0])
        pace = Pace(*sizes, seconds, compiling, float(seconds * mean_turns / turns), program)
        detail = f"a loss of {losses[-1]:.2f} at step {len(reports)}"
        return state, pace, Finding("training", bool(finite.all()), detail)

    def agreement(self, device: Devices, cpu: Devices) -> Iterator[Finding]:
        """The loss and the gradients of two rows, on one device and in float32 on the CPU."""
        changes = {f"model.{key}": value for key, value in self._config.model.COMPARED.items()}
        config = self._config.updated(changes)
        reader_type = reader_types.to_train(config, self._encoder)
        batch = collate(self._examples, self._typical(), range(2))
        weights = _none_zero(jax.device_get(self.model.model_def.init(0, {})))

        def loss_and_gradients(devices: Devices) -> Any:
            model = Model(config, self._manifest, reader_type, devices)
            learned = [name for name in weights if model.role(name).rate]

            def compute(weights: Weights, batch: Any) -> Any:
                keys = jax.random.split(jax.random.key(0), 2)
                loss = lambda own: model.loss(weights | own, batch, keys)[0]  # noqa: E731
                return jax.value_and_grad(loss)({name: weights[name] for name in learned})

            run = devices.jit(compute, devices.shared)
            return jax.device_get(run(*devices.place((weights, batch))))

        found, expected = map(loss_and_gradients, (device, cpu))
        names, tolerances = ("a step's loss", "a step's gradients"), TOLERANCES[device.dtype.name]
        yield from map(Finding.comparing, names, found, expected, tolerances)

    def _placed(self, batch: Batch) -> Any:
        devices = self.model.devices
        return devices.split(collate(self._examples, batch, devices.own(self.stepper.rows)))

    def _turns(self, batch: Batch) -> int:
        """Those that its scan doesn't skip."""
        return int(self.plan.sizes[batch.examples, 1].max())

    def _typical(self) -> Batch:
        turns = list(map(self._turns, self._epoch))
        mean = np.average([batch.shape.tokens for batch in self._epoch], weights=turns)
        multiple = self._examples[0].granularity.tokens
        tokens = round(mean / multiple) * multiple

        def misfit(batch: Batch) -> tuple[int, float]:
            return -len(batch.examples), abs(self._turns(batch) - float(np.mean(turns)))

        members, shape = min((b for b in self._epoch if b.shape.tokens <= tokens), key=misfit)
        return Batch(members, shape._replace(tokens=tokens))


def _none_zero(weights: Weights) -> dict[str, Any]:
    """Weights that start at zero would hide the gradients of all that lies before them."""
    noise = np.random.default_rng(0).standard_normal
    return {
        name: weight if weight.any() else noise(weight.shape, np.float32) / 100
        for name, weight in weights.items()
    }
