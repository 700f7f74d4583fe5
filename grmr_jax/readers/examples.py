"""What every reader's examples offer to training and to prediction, and their batches."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import numpy as np
from jaxtyping import Int

from grmr_jax.data.conversations import FOLLOWUP, YESNO, Answer, Kind, Turn
from grmr_jax.data.plan import Batch, BatchPlan, Shape
from grmr_jax.layers.pointer import KINDS
from grmr_jax.layers.trees import stacked
from grmr_jax.text.spans import Offsets

IGNORED = -1


class Targets(NamedTuple):
    """Class numbers, or IGNORED. Start and end count the KINDS first and then the tokens."""

    start: Any = IGNORED
    end: Any = IGNORED
    yesno: Any = IGNORED
    followup: Any = IGNORED

    @staticmethod
    def of(answer: Answer, span: tuple[int, int] | None) -> "Targets":
        if answer.kind is not Kind.SPAN:
            start = end = KINDS.index(answer.kind)
        elif span is not None:
            start, end = (len(KINDS) + token for token in span)
        else:
            start = end = IGNORED
        yesno = YESNO.index(answer.yesno) if answer.yesno else IGNORED
        followup = FOLLOWUP.index(answer.followup) if answer.followup else IGNORED
        return Targets(start, end, yesno, followup)


class Example(Protocol):
    """One row of a batch: a passage's tokens, and the turns that are asked about them."""

    granularity: ClassVar[Shape]  # Its shape is padded to multiples of this.
    has_many_shapes: ClassVar[bool]  # If so, unplanned input is padded further, to compile less.

    @property
    def passage(self) -> str: ...
    @property
    def turns(self) -> Sequence[Turn]: ...
    @property
    def offsets(self) -> Offsets: ...
    @property
    def targets(self) -> Int[np.ndarray, "turns 4"]: ...
    @property
    def shape(self) -> Shape: ...

    def inputs(self, shape: Shape) -> Any:
        """A pytree for the model, padded to `shape`. All zeros must mean nothing but padding."""


def plan_batches(examples: Sequence[Example], batch_size: int, max_shapes: int) -> BatchPlan:
    sizes = np.array([each.shape for each in examples])
    return BatchPlan.fit(sizes, batch_size, max_shapes, examples[0].granularity)


def collate(examples: Sequence[Example], batch: Batch, rows: range) -> tuple[Any, Targets]:
    """The model's inputs and their targets, for some rows. Those past the batch's end are empty."""
    chosen = [examples[index] for index in batch.examples[rows.start : rows.stop]]
    inputs = [example.inputs(batch.shape) for example in chosen]
    template = inputs[0] if inputs else examples[batch.examples[0]].inputs(batch.shape)
    inputs += [jax.tree.map(np.zeros_like, template)] * (len(rows) - len(chosen))
    targets = np.full((len(rows), batch.shape.turns, len(Targets._fields)), IGNORED, np.int32)
    for row, example in enumerate(chosen):
        targets[row, : len(example.turns)] = example.targets
    return stacked(*inputs), Targets(*np.moveaxis(targets, -1, 0))


def stack(examples: Sequence[Example], padding: int = 0) -> tuple[Any, Targets]:
    """One batch of all, with `padding` tokens more than the longest has."""
    tokens, *others = np.max([each.shape for each in examples], axis=0).tolist()
    batch = Batch(np.arange(len(examples)), Shape(tokens + padding, *others))
    return collate(examples, batch, range(len(examples)))


def input_bytes(example: Example) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(example.inputs(example.shape)))


def pad(array: np.ndarray, *lengths: int) -> np.ndarray:
    """`array` with zeros added to its leading axes, up to `lengths`."""
    padded = np.zeros((*lengths, *array.shape[len(lengths) :]), array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded
