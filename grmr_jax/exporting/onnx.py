"""Graphs in ONNX, which jax2onnx converts and ONNX Runtime runs."""

from pathlib import Path

import jax
import jax2onnx
import numpy as np
import onnx_ir
import onnxruntime
from jax.extend.core import jaxpr_as_fun

from grmr_jax.errors import UserError
from grmr_jax.readers.graphs import Arrays, Call, Graph

SUFFIX = ".onnx"


def save(graph: Graph, file: Path) -> None:
    # jax2onnx swaps Flax's layers and NumPy's functions for its own while it traces, and those
    # fail under vmap or with symbolic lengths. A finished trace holds nothing but JAX's primitives.
    traced, outputs = jax.make_jaxpr(graph.function, return_shape=True)(graph.inputs)
    names = sorted(graph.inputs)  # As JAX flattens a dict.
    try:
        model = jax2onnx.to_onnx(
            jaxpr_as_fun(traced),
            [graph.inputs[name] for name in names],
            model_name=file.stem,
            input_names=names,
            return_mode="ir",
        )
    except Exception as error:  # It has no error of its own for what it can't convert.
        raise UserError(
            f"jax2onnx cannot convert this model: {error}\nTry --format stablehlo."
        ) from error
    _tidy(model, dict(sorted(outputs.items())))
    onnx_ir.save(model, file)


def _tidy(model: onnx_ir.Model, outputs: Arrays) -> None:
    # jax2onnx gives all loops' results one length, which makes ONNX Runtime share their buffers.
    for value in (value for node in model.graph for value in node.outputs):
        value.shape = None
    # Nor can it give two names to one value, such as a memory that starts as the passage.
    for place, (name, spec) in enumerate(outputs.items()):
        found = model.graph.outputs[place]
        shape = onnx_ir.Shape([size if isinstance(size, int) else str(size) for size in spec.shape])
        named = onnx_ir.Value(name=name, shape=shape, type=found.type)
        model.graph.append(onnx_ir.node("Identity", [found], outputs=[named]))
        model.graph.outputs[place] = named
    for graph in model.graphs():  # ONNX Runtime would warn of each unused constant.
        for name, constant in list(graph.initializers.items()):
            if not (constant.uses() or constant.is_graph_output()):
                del graph.initializers[name]


def load(file: Path) -> Call:
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    inputs = [each.name for each in session.get_inputs()]
    outputs = [each.name for each in session.get_outputs()]

    def call(given: Arrays) -> Arrays:
        results = session.run(outputs, {name: np.asarray(given[name]) for name in inputs})
        return dict(zip(outputs, results, strict=True))

    return call
