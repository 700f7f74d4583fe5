"""A steered reader's readings of a data set, computed once and kept in the cache."""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path

import jax
import numpy as np
from flax import nnx

from grmr_jax import cache
from grmr_jax.progress import progress
from grmr_jax.readers.contract import Features
from grmr_jax.readers.scan import examples
from grmr_jax.readers.scan.examples import ScanExample
from grmr_jax.readers.scan.inputs import KeptReading, Passage, Question
from grmr_jax.readers.scan.steering import SteeredReader

VERSION = 1  # It must grow whenever `read_alone` changes.
AT_ONCE = 256  # Questions. A run that is stopped loses no more than these.
_FILE = "readings.npy"

Input = tuple[Passage, Question]


def with_readings(
    model: SteeredReader, features: Features, identity: object, *, is_training: bool
) -> Features:
    """`identity` tells the model's frozen weights, and their precision, from any others."""
    count = model.training_tokens if is_training else model.kept_tokens
    inputs = [each for example in features.conversations for each in _inputs(example, count)]
    graph, weights = nnx.split(model)
    placed = functools.cache(lambda: jax.device_put(weights))

    @jax.jit
    def read(weights: nnx.State, passage: Passage, question: Question) -> KeptReading:
        return nnx.merge(graph, weights).read_alone(passage, question, is_training)

    leaves, structure = jax.tree.flatten(jax.eval_shape(read, weights, *inputs[0]))
    record = np.dtype([(str(n), each.dtype, each.shape) for n, each in enumerate(leaves)])

    def write(part: Sequence[Input], folder: Path) -> None:
        found = jax.device_get([tuple(jax.tree.leaves(read(placed(), *each))) for each in part])
        np.save(folder / _FILE, np.array(found, record))

    readings: list[KeptReading] = []
    parts = list(batched(inputs, AT_ONCE))
    for part in progress(parts, "Reading the questions, once for all runs", "parts"):
        key = VERSION, identity, count, model.positions, is_training, _digest(part)
        file = cache.cached("readings", key, functools.partial(write, part)) / _FILE
        readings += (jax.tree.unflatten(structure, list(row)) for row in np.load(file, "r"))

    each_reading = iter(readings)
    conversations = [
        replace(
            each, exchanges=tuple(e._replace(reading=next(each_reading)) for e in each.exchanges)
        )
        for each in features.conversations
    ]
    return features._replace(conversations=conversations)


def _digest(inputs: Sequence[Input]) -> str:
    return hashlib.sha256(b"".join(leaf.tobytes() for leaf in jax.tree.leaves(inputs))).hexdigest()


def _inputs(example: ScanExample, count: int) -> Iterator[Input]:
    """In few shapes. The passage is padded to `count` tokens, so that all readings are alike."""
    least = max(count, ScanExample.granularity.tokens)
    shape = example.shape._replace(tokens=max(example.shape.tokens, least)).coarse()
    passage = examples.passage(example.documents, shape.tokens)
    for each in example.exchanges:
        pieces = shape._replace(question_tokens=len(each.question) or 1).coarse().question_tokens
        yield passage, each.inputs(pieces, hears_given=False)
