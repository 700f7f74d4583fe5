"""What a memory rule does within a conversation, as figures."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np
from flax import nnx

from grmr_jax.readers.examples import Example
from grmr_jax.readers.figures import Figure, heat_map, lines

Arrays = dict[str, np.ndarray]


def traces_of(model: nnx.Module, examples: Sequence[Example]) -> Iterator[Arrays]:
    """For each example, with a row for each turn."""
    run = nnx.jit(lambda model, batch: model(batch)[1])
    for example in examples:
        shape = example.shape.coarse()._replace(tokens=_padded_tokens(example))
        traces = run(model, jax.tree.map(lambda leaf: leaf[None], example.inputs(shape)))
        yield {name: np.asarray(each)[0, : len(example.turns)] for name, each in traces.items()}


def trace_figures(example: Example, traces: Arrays) -> list[Figure]:
    """A number is a curve over the turns, and an array a heat map."""
    turns = range(1, len(example.turns) + 1)
    curves = {name: (turns, each.tolist()) for name, each in traces.items() if each.ndim == 1}
    drawn = [lines("The memory", "turn", curves)] if curves else []
    for name in sorted(traces.keys() - curves.keys()):
        values = traces[name].reshape(len(turns), -1)
        columns = [str(number + 1) for number in range(values.shape[1])]
        if values.shape[1] == _padded_tokens(example):
            columns = [example.passage[start:end] for start, end in example.offsets]
        rows = [f"turn {number}" for number in turns]
        drawn.append(heat_map(name, values[:, : len(columns)], rows, columns))
    return drawn


def _padded_tokens(example: Example) -> int:
    """Odd, so that no width looks like it."""
    return example.shape.coarse().tokens + 1
