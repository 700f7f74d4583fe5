"""Running a reader over a data set."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import jax

from grmr_jax.ahead import one_ahead
from grmr_jax.data.conversations import Turn
from grmr_jax.data.plan import Batch
from grmr_jax.inference.decoding import Choice, KindTexts, choose
from grmr_jax.layers.model_def import Weights
from grmr_jax.layers.pointer import Logits
from grmr_jax.layers.shortlist import Shortlist, shortlist
from grmr_jax.progress import progress
from grmr_jax.readers.examples import Example, collate, plan_batches
from grmr_jax.training import interrupts
from grmr_jax.training.devices import SPLIT, Devices, launched_in_turn

MAX_SHAPES = 4  # A single pass repays few compilations.
# For a device, whatever the batch size. On a CPU, more rows only overflow the caches.
MAX_ROWS, MAX_CPU_ROWS = 64, 4
LONG = 4096  # Tokens. Self-attention over more takes gigabytes, so a device gets one such row.


class Predictor:
    """Compiles once for each batch shape, whatever the weights."""

    def __init__(
        self, forward: Callable[[Weights, Any], Logits], max_tokens: int, devices: Devices
    ) -> None:
        def run(weights: Weights, inputs: Any) -> Shortlist:
            return shortlist(forward(weights, inputs), max_tokens)

        # Every host needs all rows' results. On a single one, no device waits for another's.
        results = devices.shared if jax.process_count() > 1 else None
        self._run = launched_in_turn(devices.jit(devices.map(run, SPLIT), results))
        self._devices = devices

    def __call__(
        self,
        weights: Weights,
        examples: Sequence[Example],
        texts: KindTexts,
        *,
        recurring: bool = False,
    ) -> dict[str, Choice]:
        """The choice at each turn, by its id. `recurring` pads to shapes that later calls meet."""
        choices: dict[str, Choice] = {}
        usual = [each for each in examples if each.shape.tokens <= LONG]
        long = [each for each in examples if each.shape.tokens > LONG]
        most = MAX_CPU_ROWS if self._devices.platform == "cpu" else MAX_ROWS
        for group, at_once in (usual, min(len(usual), most * self._devices.mesh.size)), (long, 1):
            for example, turn, best in self._shortlists(weights, group, at_once, recurring):
                choice = choose(best, example.passage, example.offsets, texts)
                choices[turn.id] = choice.merged(choices[turn.id]) if turn.id in choices else choice
        return choices

    def _shortlists(
        self,
        weights: Weights,
        examples: Sequence[Example],
        at_once: int,
        recurring: bool,
    ) -> Iterator[tuple[Example, Turn, Shortlist]]:
        if not examples:
            return
        rows = self._devices.rows_for(at_once)
        planned = plan_batches(examples, rows, MAX_SHAPES).epoch(seed=0, number=0)
        coarse = recurring and examples[0].has_many_shapes
        batches = [Batch(members, own.coarse() if coarse else own) for members, own in planned]
        made = self._devices.prefetch(partial(collate, examples), batches, self._devices.own(rows))
        # The devices start on the next batch before this one is waited for and decoded.
        started = one_ahead(self._run(weights, inputs) for inputs, _targets in made)
        for batch in progress(batches, "Answering", "batches", leave=False):
            interrupts.check()
            best = jax.device_get(next(started))
            for row, example in enumerate(examples[index] for index in batch.examples):
                for column, turn in enumerate(example.turns):
                    yield example, turn, jax.tree.map(itemgetter((row, column)), best)
