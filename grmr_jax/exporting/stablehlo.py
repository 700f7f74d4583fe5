"""Graphs as `jax.export` serialises them."""

from pathlib import Path
from typing import Any

import jax

from grmr_jax.readers.graphs import Call, Graph

SUFFIX = ".stablehlo"
PLATFORMS = "cpu", "cuda", "tpu"


def save(graph: Graph, file: Path) -> None:
    # A traceback in each operation's location would give away the paths of this machine.
    frames = jax.config.values["jax_traceback_in_locations_limit"]
    jax.config.update("jax_traceback_in_locations_limit", 0)
    try:
        exported = jax.export.export(jax.jit(graph.function), platforms=PLATFORMS)(graph.inputs)
    finally:
        jax.config.update("jax_traceback_in_locations_limit", frames)
    file.write_bytes(exported.serialize())


def load(file: Path) -> Call:
    graph: Any = jax.export.deserialize(bytearray(file.read_bytes()))
    (inputs,), _ = graph.in_tree.unflatten(graph.in_avals)
    return lambda given: graph.call({name: given[name] for name in inputs})
