"""The scan reader's exported graphs: one indexes the passage, and one takes a turn."""

from functools import partial
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from grmr_jax.data.plan import Batch, Shape
from grmr_jax.layers.trees import filled, named_arrays
from grmr_jax.readers.examples import collate
from grmr_jax.readers.graphs import Arrays, Graph, Graphs, turn_by_turn
from grmr_jax.readers.scan.examples import ScanExample
from grmr_jax.readers.scan.inputs import Inputs, Passage, Question
from grmr_jax.readers.scan.model import Carry, ScanReader


def scan_graphs(model: ScanReader, example: ScanExample, question_pieces: int) -> Graphs:
    shape = Shape(example.shape.tokens + 3, example.shape.turns, question_pieces)
    batch, _ = collate([example], Batch(np.arange(1), shape), range(1))
    one: Inputs = jax.tree.map(itemgetter(0), batch)
    blank: Question = jax.tree.map(lambda leaf: np.zeros_like(leaf[0]), one.questions)
    tokens, sentences = jax.export.symbolic_shape("tokens, sentences")
    spec: Any = jax.ShapeDtypeStruct
    numbers = spec((tokens,), np.int32)
    passage = Passage(numbers, spec((tokens,), bool), numbers, spec((sentences,), np.int32))
    indexed, memory = jax.eval_shape(model.begin, passage)
    carry = Carry(memory, one.earlier)

    def encode(given: Arrays) -> Arrays:
        indexed, memory = model.begin(filled(passage, "passage", given))
        once = {"words": indexed.words, **named_arrays(indexed.encoded, "encoded")}
        return once | named_arrays(Carry(memory, one.earlier), "carry")

    def turn(given: Arrays) -> Arrays:
        question = blank._replace(text=filled(blank.text, "question", given))
        known = filled(indexed, "", given), one.choosing, filled(carry, "carry", given)
        after, (logits, _traces) = model.turn(*known, question)
        return named_arrays(logits, "") | named_arrays(after, "next_carry")

    encode_inputs = named_arrays(passage, "passage")
    asked = jax.eval_shape(partial(named_arrays, name="question"), blank.text)
    turn_inputs = encode_inputs | jax.eval_shape(encode, encode_inputs) | asked
    graphs = {"encode": Graph(encode, encode_inputs), "turn": Graph(turn, turn_inputs)}
    return Graphs(
        graphs,
        batch,
        partial(turn_by_turn, named_arrays(one.passage, "passage"), one.questions.text),
    )
