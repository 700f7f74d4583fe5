"""The functions that are exported as graphs, and their check against the model.

Each takes and gives a flat dict of arrays, and has the weights as constants.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from grmr_jax.errors import UserError
from grmr_jax.export import probe
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.pointer import Logits
from grmr_jax.memory.rule import Encoded, named_arrays
from grmr_jax.readers.bert.model import Bert
from grmr_jax.readers.examples import Example
from grmr_jax.readers.grmr.inputs import Inputs, Passage, Question
from grmr_jax.readers.grmr.model import Grmr
from grmr_jax.runs.trained import Trained

Arrays = dict[str, Any]
Call = Callable[[Arrays], Arrays]

TOLERANCE = 1e-4  # As a share of the largest logit, or of 1.


class Graph(NamedTuple):
    function: Call
    inputs: dict[str, jax.ShapeDtypeStruct]  # With symbolic lengths.


class Runtime(Protocol):
    SUFFIX: str

    def save(self, graph: Graph, file: Path) -> None: ...
    def load(self, file: Path) -> Call: ...


def write_graphs(trained: Trained, runtime: Runtime, folder: Path) -> float:
    """Gives the largest difference between the logits of the files and those of the model."""
    recipe = trained.model.recipe
    examples = recipe.examples([recipe.featurise(probe.DATASET)])
    batch = _batch(examples, padding=3)
    model: Any = trained.model.blueprint.bind(jax.tree.map(jnp.asarray, trained.arrays()))
    is_grmr = isinstance(model, Grmr)
    graphs = _grmr_graphs(model, batch) if is_grmr else _bert_graphs(model, examples)

    calls = {}
    with jax.default_matmul_precision("highest"):
        for name, graph in graphs.items():
            runtime.save(graph, file := folder / f"{name}{runtime.SUFFIX}")
            calls[name] = runtime.load(file)
        found = _converse(calls, batch) if is_grmr else calls["window"](_window_arrays(batch))
        expected = _logit_arrays(jax.jit(trained.model.logits)(trained.weights, batch))
    return max(_difference(name, found[name], np.asarray(own)) for name, own in expected.items())


def _grmr_graphs(model: Grmr, batch: Inputs) -> dict[str, Graph]:
    tokens, question_tokens = jax.export.symbolic_shape("tokens, question_tokens")
    spec, width = jax.ShapeDtypeStruct, batch.passage.words.shape[-1]
    tags, mask = spec((tokens,), np.int32), spec((tokens,), bool)
    passage = {"words": spec((tokens, width), np.float32), "pos": tags, "ner": tags, "mask": mask}
    question = {
        "question_words": spec((question_tokens, width), np.float32),
        "question_mask": spec((question_tokens,), bool),
        "matches": spec((tokens, 3), bool),
    }
    _, first_memory = jax.eval_shape(model.begin, Passage._make(passage.values()))

    def encode(given: Arrays) -> Arrays:
        encoded, memory = model.begin(Passage(**given))
        return {"states": encoded.states, "summary": encoded.summary, **named_arrays(memory)}

    def turn(given: Arrays) -> Arrays:
        leaves = [given[name] for name in named_arrays(first_memory)]
        memory, (logits, _traces) = model.ask(
            Passage._make(given[name] for name in passage),
            Encoded(given["states"], given["summary"], given["mask"]),
            jax.tree.unflatten(jax.tree.structure(first_memory), leaves),
            Question._make(given[name] for name in question),
        )
        return _logit_arrays(logits) | named_arrays(memory, "next_memory")

    turn_inputs = passage | jax.eval_shape(encode, passage) | question
    return {"encode": Graph(encode, passage), "turn": Graph(turn, turn_inputs)}


def _converse(calls: Mapping[str, Call], batch: Inputs) -> Arrays:
    """The logits of a batch of one conversation, from the graphs, turn by turn."""
    passage, questions, _ = jax.tree.map(lambda leaf: leaf[0], batch)
    known = passage._replace(pos=np.int32(passage.pos), ner=np.int32(passage.ner))._asdict()
    known |= calls["encode"](known)
    turns = []
    for words, mask, matches in zip(*questions, strict=True):
        asked = {"question_words": words, "question_mask": mask, "matches": matches}
        turns.append(said := calls["turn"](known | asked))
        known |= {name[len("next_") :]: said[name] for name in said if name.startswith("next_")}
    return {name: np.stack([turn[name] for turn in turns]) for name in turns[0]}


def _bert_graphs(model: Bert, examples: list[Example]) -> dict[str, Graph]:
    windows, tokens = jax.export.symbolic_shape("windows, tokens")
    batch, longer = _batch(examples, padding=0), _batch(examples, padding=1)

    def spec(one: np.ndarray, other: np.ndarray) -> jax.ShapeDtypeStruct:
        """An axis that grows with the padding is that of the tokens."""
        sizes = (a if a == b else tokens for a, b in zip(one.shape, other.shape, strict=True))
        return jax.ShapeDtypeStruct((windows, *list(sizes)[1:]), one.dtype)

    inputs = _window_arrays(jax.tree.map(spec, batch, longer))

    def window(given: Arrays) -> Arrays:
        leaves = [given[name] for name in inputs]
        logits, _traces = model(jax.tree.unflatten(jax.tree.structure(batch), leaves))
        return {name: array.squeeze(1) for name, array in _logit_arrays(logits).items()}

    return {"window": Graph(window, inputs)}


def _batch(examples: list[Example], padding: int) -> Any:
    shape = examples[0].shape._replace(tokens=max(each.shape.tokens for each in examples) + padding)
    return jax.tree.map(lambda *rows: np.stack(rows), *(each.inputs(shape) for each in examples))


def _window_arrays(batch: Any) -> Arrays:
    return named_arrays(batch, "")


def _logit_arrays(logits: Logits) -> Arrays:
    return named_arrays(logits, "")


def _difference(name: str, found: Any, expected: np.ndarray) -> float:
    worst = float(np.abs(np.reshape(found, expected.shape) - expected).max())
    if not worst <= TOLERANCE * np.abs(expected).max(initial=1, where=expected > MASKED):
        raise UserError(
            f"The exported graph's {name} logits are off by {worst:.1e}, so it was not kept. "
            "Export a bundle, or try the other format."
        )
    return worst
