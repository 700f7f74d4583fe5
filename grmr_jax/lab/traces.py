"""What a memory rule does within a conversation, as figures."""

import jax
import numpy as np

from grmr_jax.lab import figures
from grmr_jax.lab.figures import Figure
from grmr_jax.readers.grmr.recipe import GrmrRecipe
from grmr_jax.readers.recipe import Features
from grmr_jax.runs.trained import Trained


def trace_figures(trained: Trained, features: Features) -> dict[object, list[Figure]]:
    """For GRMR, by conversation. A number is a curve over the turns, and an array a heat map."""
    recipe, found = trained.model.recipe, dict[object, list[Figure]]()
    if not isinstance(recipe, GrmrRecipe):
        return {}
    run = jax.jit(lambda weights, batch: trained.model.blueprint.bind(weights)(batch)[1])
    conversations = features.dataset.with_turns()
    for conversation, example in zip(conversations, recipe.examples([features]), strict=True):
        shape, turns = recipe.recurring(example.shape), range(1, len(example.turns) + 1)
        shape = shape._replace(tokens=shape.tokens + 1)  # Odd, so that no width looks like it.
        batch = jax.tree.map(lambda leaf: leaf[None], example.inputs(shape))
        traces = {
            name: np.asarray(each)[0, : len(turns)]
            for name, each in run(trained.weights, batch).items()
        }
        curves = {
            name: (turns, values.tolist()) for name, values in traces.items() if values.ndim == 1
        }
        found[conversation.id] = drawn = (
            [figures.lines("The memory", "turn", curves)] if curves else []
        )
        for name in sorted(traces.keys() - curves.keys()):
            values = traces[name].reshape(len(turns), -1)
            columns = [str(number + 1) for number in range(values.shape[1])]
            if values.shape[1] == shape.tokens:
                columns = [example.passage[start:end] for start, end in example.offsets]
            rows = [f"turn {number}" for number in turns]
            drawn.append(figures.heat_map(name, values[:, : len(columns)], rows, columns))
    return found
