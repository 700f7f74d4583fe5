"""The functions that are exported as graphs, and their check against the model.

Each takes and gives a flat dict of arrays, and has the weights as constants.
"""

from collections.abc import Callable, Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import InconclusiveDimensionOperation

from grmr_jax.errors import UserError
from grmr_jax.export import probe
from grmr_jax.layers.attention import MASKED
from grmr_jax.layers.trees import filled, named_arrays, stacked
from grmr_jax.memory.rule import Encoded
from grmr_jax.readers.bert.model import Bert
from grmr_jax.readers.examples import Example
from grmr_jax.readers.grmr.inputs import Inputs, Passage, Pieces, Question
from grmr_jax.readers.grmr.model import Grmr
from grmr_jax.runs.trained import Trained

Arrays = dict[str, Any]
Call = Callable[[Arrays], Arrays]

TOLERANCE = 1e-4  # As a share of the largest logit, or of 1.


class Graph(NamedTuple):
    function: Call
    inputs: Arrays  # Their shapes and types, with symbolic lengths.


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
    if is_grmr := isinstance(model, Grmr):  # A graph hears its own answers.
        batch = batch._replace(questions=batch.questions._replace(answer=None))
    try:
        graphs = _grmr_graphs(model, batch) if is_grmr else _bert_graphs(model, examples)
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
        found = _converse(calls, batch) if is_grmr else calls["window"](named_arrays(batch, ""))
        expected = named_arrays(jax.jit(trained.model.logits)(trained.weights, batch), "")
    return max(_difference(name, found[name], np.asarray(own)) for name, own in expected.items())


def _grmr_graphs(model: Grmr, batch: Inputs) -> dict[str, Graph]:
    names = "tokens, windows, pieces, question_tokens, question_windows, question_pieces"
    tokens, *windows, words, question_windows, question_pieces = jax.export.symbolic_shape(names)
    spec: Any = jax.ShapeDtypeStruct
    width, tags = batch.passage.words.shape[-1], spec((tokens,), np.int32)

    def pieces(length: Any, *shape: Any) -> Pieces | None:
        specs = spec(shape, np.int32), spec(shape, bool), spec((length,), np.int32)
        return batch.passage.pieces and Pieces(*specs)

    passage = Passage(spec((tokens, width), np.float32), tags, tags, spec((tokens,), bool))
    whole = passage._replace(pieces=pieces(tokens, *windows))
    question = Question(
        spec((words, width), np.float32),
        spec((words,), bool),
        spec((tokens, 3), bool),
        pieces(words, question_windows, question_pieces),
    )
    _, first_memory = jax.eval_shape(model.begin, whole)

    def encode(given: Arrays) -> Arrays:
        encoded, memory = model.begin(filled(whole, "", given))
        return {"states": encoded.states, "summary": encoded.summary, **named_arrays(memory)}

    def turn(given: Arrays) -> Arrays:
        memory, (logits, _traces) = model.ask(
            filled(passage, "", given),
            Encoded(given["states"], given["summary"], given["mask"]),
            filled(first_memory, "memory", given),
            filled(question, "question", given),
        )
        return named_arrays(logits, "") | named_arrays(memory, "next_memory")

    encode_inputs, asked = named_arrays(whole, ""), named_arrays(question, "question")
    turn_inputs = named_arrays(passage, "") | jax.eval_shape(encode, encode_inputs) | asked
    return {"encode": Graph(encode, encode_inputs), "turn": Graph(turn, turn_inputs)}


def _converse(calls: Mapping[str, Call], batch: Inputs) -> Arrays:
    """The logits of a batch of one conversation, from the graphs, turn by turn."""
    passage, questions, asked = jax.tree.map(itemgetter(0), batch)
    known = named_arrays(passage._replace(pos=np.int32(passage.pos), ner=np.int32(passage.ner)), "")
    known |= calls["encode"](known)
    turns = []
    for number in range(len(asked)):
        question = named_arrays(jax.tree.map(itemgetter(number), questions), "question")
        turns.append(said := calls["turn"](known | question))
        known |= {name[len("next_") :]: said[name] for name in said if name.startswith("next_")}
    return {name: np.stack([turn[name] for turn in turns]) for name in turns[0]}


def _bert_graphs(model: Bert, examples: list[Example]) -> dict[str, Graph]:
    windows, tokens = jax.export.symbolic_shape("windows, tokens")
    batch, longer = _batch(examples, padding=0), _batch(examples, padding=1)

    def spec(one: np.ndarray, other: np.ndarray) -> jax.ShapeDtypeStruct:
        """An axis that grows with the padding is that of the tokens."""
        sizes = (a if a == b else tokens for a, b in zip(one.shape, other.shape, strict=True))
        return jax.ShapeDtypeStruct((windows, *list(sizes)[1:]), one.dtype)

    inputs = named_arrays(jax.tree.map(spec, batch, longer), "")

    def window(given: Arrays) -> Arrays:
        logits, _traces = model(filled(batch, "", given))
        return {name: array.squeeze(1) for name, array in named_arrays(logits, "").items()}

    return {"window": Graph(window, inputs)}


def _batch(examples: list[Example], padding: int) -> Any:
    shape = examples[0].shape._replace(tokens=max(each.shape.tokens for each in examples) + padding)
    return stacked(*(each.inputs(shape) for each in examples))


def _difference(name: str, found: Any, expected: np.ndarray) -> float:
    worst = float(np.abs(np.reshape(found, expected.shape) - expected).max())
    if not worst <= TOLERANCE * np.abs(expected).max(initial=1, where=expected > MASKED):
        raise UserError(
            f"The exported graph's {name} logits are off by {worst:.1e}, so it was not kept. "
            "Export a bundle, or try the other format."
        )
    return worst
