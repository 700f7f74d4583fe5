"""GRMR's exported graphs: one encodes the passage, and one takes a turn."""

from functools import partial
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from grmr_jax.layers.trees import filled, named_arrays
from grmr_jax.memory.rule import Encoded
from grmr_jax.readers.examples import Example, stack
from grmr_jax.readers.graphs import Arrays, Graph, Graphs, turn_by_turn
from grmr_jax.readers.grmr.inputs import EncoderWindows, Passage, Question
from grmr_jax.readers.grmr.model import Grmr


def grmr_graphs(model: Grmr, examples: list[Example]) -> Graphs:
    batch, _ = stack(examples, padding=3)
    names = "tokens, windows, pieces, question_tokens, question_windows, question_pieces"
    tokens, *windows, words, question_windows, question_pieces = jax.export.symbolic_shape(names)
    spec: Any = jax.ShapeDtypeStruct
    width, tags = batch.passage.words.shape[-1], spec((tokens,), np.int32)

    def pieces(length: Any, *shape: Any) -> EncoderWindows | None:
        specs = spec(shape, np.int32), spec(shape, bool), spec((length,), np.int32)
        return batch.passage.pieces and EncoderWindows(*specs)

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
    graphs = {"encode": Graph(encode, encode_inputs), "turn": Graph(turn, turn_inputs)}
    own, questions, _ = jax.tree.map(itemgetter(0), batch)
    known = named_arrays(own._replace(pos=np.int32(own.pos), ner=np.int32(own.ner)), "")
    return Graphs(graphs, batch, partial(turn_by_turn, known, questions))
