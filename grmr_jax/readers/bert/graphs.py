"""The BERT reader's exported graph, which reads a batch of windows."""

from grmr_jax.layers.trees import filled, named_arrays
from grmr_jax.readers.bert.model import Bert
from grmr_jax.readers.examples import Example, stack
from grmr_jax.readers.graphs import Arrays, Graph, Graphs, symbolic_batch


def bert_graphs(model: Bert, examples: list[Example]) -> Graphs:
    batch, _ = stack(examples, padding=3)

    def window(given: Arrays) -> Arrays:
        logits, _traces = model(filled(batch, "", given))
        return {name: array.squeeze(1) for name, array in named_arrays(logits, "").items()}

    graph = Graph(window, named_arrays(symbolic_batch(examples, rows="windows"), ""))
    return Graphs({"window": graph}, batch, lambda calls: calls["window"](named_arrays(batch, "")))
