"""Writing a reader's graphs, and checking the written files against the model."""

from pathlib import Path
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import InconclusiveDimensionOperation

from grmr_jax.errors import UserError
from grmr_jax.exporting import sample
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.trees import named_arrays
from grmr_jax.readers.graphs import Call, Graph
from grmr_jax.runs.trained import Trained

TOLERANCE = 1e-4  # As a share of the largest logit, or of 1.


class Runtime(Protocol):
    SUFFIX: str

    def save(self, graph: Graph, file: Path) -> None: ...
    def load(self, file: Path) -> Call: ...


def write_graphs(trained: Trained, runtime: Runtime, folder: Path) -> float:
    """Gives the largest difference between the logits of the files and those of the model."""
    reader_type = trained.model.reader_type
    model = trained.model.model_def.bind(jax.tree.map(jnp.asarray, trained.arrays()))
    decoding = trained.model.decoding(sample.DATASET.layout, trained.unknown_threshold)
    features = reader_type.featurise(sample.DATASET)
    try:
        graphs, batch, run = reader_type.graphs(model, features, decoding)
        for graph in graphs.values():
            jax.eval_shape(graph.function, graph.inputs)
    except (TypeError, NotImplementedError, InconclusiveDimensionOperation) as error:
        raise UserError(
            f"This model can't be traced for all lengths at once: {error}\nIn a memory rule, write "
            "x.shape[0] for len(x), and loop over tokens with jax.lax.scan. Or export a bundle."
        ) from error

    calls = {}
    with jax.default_matmul_precision("highest"):
        for name, graph in graphs.items():
            runtime.save(graph, file := folder / f"{name}{runtime.SUFFIX}")
            calls[name] = runtime.load(file)
        found = run(calls)
        expected = named_arrays(jax.jit(trained.model.logits)(trained.weights, batch), "")
    return max(_difference(name, found[name], np.asarray(own)) for name, own in expected.items())


def _difference(name: str, found: Any, expected: np.ndarray) -> float:
    worst = float(np.abs(np.reshape(found, expected.shape) - expected).max())
    if not worst <= TOLERANCE * np.abs(expected).max(initial=1, where=expected > MASKED):
        raise UserError(
            f"The exported graph's {name} logits are off by {worst:.1e}, so it was not kept. "
            "Export a bundle, or try the other format."
        )
    return worst
