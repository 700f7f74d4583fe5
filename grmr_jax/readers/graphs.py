"""A reader's part in an export: functions with the weights as constants, for other runtimes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from grmr_jax.readers.examples import Example, stack

Arrays = dict[str, Any]
Call = Callable[[Arrays], Arrays]


class Graph(NamedTuple):
    function: Call
    inputs: Arrays  # Their shapes and types, with symbolic lengths.


class Graphs(NamedTuple):
    by_name: Mapping[str, Graph]
    batch: Any  # Of the model's own inputs.
    run: Callable[[Mapping[str, Call]], Arrays]  # The logits of that batch, from loaded graphs.


def symbolic_batch(examples: Sequence[Example], rows: str) -> Any:
    """The shapes of these examples' batch, for any number of `rows` and of tokens."""
    count, tokens = jax.export.symbolic_shape(f"{rows}, tokens")

    def spec(one: np.ndarray, longer: np.ndarray) -> jax.ShapeDtypeStruct:
        """An axis that grows with the padding is that of the tokens."""
        sizes = [a if a == b else tokens for a, b in zip(one.shape, longer.shape, strict=True)]
        return jax.ShapeDtypeStruct((count, *sizes[1:]), one.dtype)

    return jax.tree.map(spec, stack(examples)[0], stack(examples, padding=1)[0])
