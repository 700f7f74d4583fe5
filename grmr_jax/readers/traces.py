"""What a memory rule does within a conversation, as figures."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np
from flax import nnx

from grmr_jax.readers.examples import Example
from grmr_jax.readers.figures import Figure, heat_map, lines


def trace_figures(model: nnx.Module, examples: Sequence[Example]) -> Iterator[list[Figure]]:
    """For each example. A number is a curve over the turns, and an array a heat map."""
    run = nnx.jit(lambda model, batch: model(batch)[1])
    for example in examples:
        shape, turns = example.shape.coarse(), range(1, len(example.turns) + 1)
        shape = shape._replace(tokens=shape.tokens + 1)  # Odd, so that no width looks like it.
        batch = jax.tree.map(lambda leaf: leaf[None], example.inputs(shape))
        traces = {k: np.asarray(each)[0, : len(turns)] for k, each in run(model, batch).items()}
        curves = {name: (turns, each.tolist()) for name, each in traces.items() if each.ndim == 1}
        drawn = [lines("The memory", "turn", curves)] if curves else []
        for name in sorted(traces.keys() - curves.keys()):
            values = traces[name].reshape(len(turns), -1)
            columns = [str(number + 1) for number in range(values.shape[1])]
            if values.shape[1] == shape.tokens:
                columns = [example.passage[start:end] for start, end in example.offsets]
            rows = [f"turn {number}" for number in turns]
            drawn.append(heat_map(name, values[:, : len(columns)], rows, columns))
        yield drawn
