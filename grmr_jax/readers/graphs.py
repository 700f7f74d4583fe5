"""A reader's part in an export: functions with the weights as constants, for other runtimes."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from grmr_jax.layers.trees import named_arrays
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


def turn_by_turn(passage: Arrays, questions: Any, calls: Mapping[str, Call]) -> Arrays:
    """One conversation's logits, from graphs named `encode` and `turn`."""
    known, turns = passage | calls["encode"](passage), []
    for number in range(len(questions.mask)):
        question = named_arrays(jax.tree.map(itemgetter(number), questions), "question")
        turns.append(said := calls["turn"](known | question))
        known |= {name[len("next_") :]: said[name] for name in said if name.startswith("next_")}
    return {name: np.stack([turn[name] for turn in turns]) for name in turns[0]}
