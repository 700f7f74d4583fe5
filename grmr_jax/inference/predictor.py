"""Running a reader over a data set."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import jax

from grmr_jax.ahead import one_ahead
from grmr_jax.data.conversations import Turn
from grmr_jax.data.plan import Batch, Shape
from grmr_jax.inference.decoding import Choice, KindTexts, Pointed, choose, point
from grmr_jax.layers.blueprint import Weights
from grmr_jax.layers.pointer import Logits
from grmr_jax.progress import progress
from grmr_jax.readers.examples import Example, collate, plan_batches
from grmr_jax.training import interrupts
from grmr_jax.training.devices import SPLIT, Devices, launching

MAX_SHAPES = 4  # A single pass repays few compilations.
# For a device, whatever the batch size. On a CPU, more rows only overflow the caches.
MAX_ROWS, MAX_CPU_ROWS = 64, 4
LONG = 4096  # Tokens. Self-attention over more takes gigabytes, so a device gets one such row.


class Predictor:
    """Compiles once for each batch shape, whatever the weights."""

    def __init__(
        self, forward: Callable[[Weights, Any], Logits], max_tokens: int, devices: Devices
    ) -> None:
        def run(weights: Weights, inputs: Any) -> Pointed:
            return point(forward(weights, inputs), max_tokens)

        # Every host needs all rows' results. On a single one, no device waits for another's.
        results = devices.shared if jax.process_count() > 1 else None
        self._run = launching(devices.jit(devices.map(run, SPLIT), results))
        self._devices = devices

    def __call__(
        self,
        weights: Weights,
        examples: Sequence[Example],
        texts: KindTexts,
        widen: Callable[[Shape], Shape] = lambda shape: shape,
    ) -> dict[str, Choice]:
        """The choice at each turn, by the turn's id."""
        choices: dict[str, Choice] = {}
        usual = [each for each in examples if each.shape.tokens <= LONG]
        long = [each for each in examples if each.shape.tokens > LONG]
        most = MAX_CPU_ROWS if self._devices.platform == "cpu" else MAX_ROWS
        for group, at_once in (usual, min(len(usual), most * self._devices.mesh.size)), (long, 1):
            for example, turn, pointed in self._pointed(weights, group, at_once, widen):
                choice = choose(pointed, example.passage, example.offsets, texts)
                choices[turn.id] = choice.merged(choices[turn.id]) if turn.id in choices else choice
        return choices

    def _pointed(
        self,
        weights: Weights,
        examples: Sequence[Example],
        at_once: int,
        widen: Callable[[Shape], Shape],
    ) -> Iterator[tuple[Example, Turn, Pointed]]:
        if not examples:
            return
        rows = self._devices.rows_for(at_once)
        planned = plan_batches(examples, rows, MAX_SHAPES).epoch(seed=0, number=0)
        batches = [Batch(members, widen(shape)) for members, shape in planned]
        made = self._devices.prefetch(partial(collate, examples), batches, self._devices.own(rows))
        # The devices start on the next batch before this one is waited for and decoded.
        started = one_ahead(self._run(weights, inputs) for inputs, _targets in made)
        for batch in progress(batches, "Answering", "batches", leave=False):
            interrupts.check()
            pointed = jax.device_get(next(started))
            for row, example in enumerate(examples[index] for index in batch.examples):
                for column, turn in enumerate(example.turns):
                    yield example, turn, jax.tree.map(itemgetter((row, column)), pointed)
