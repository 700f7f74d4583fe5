"""Graphs in ONNX, which jax2onnx converts and ONNX Runtime runs."""

from pathlib import Path
from typing import Any

import jax
import jax2onnx
import numpy as np
import onnxruntime

from grmr_jax.errors import UserError
from grmr_jax.export.graphs import Arrays, Call, Graph

SUFFIX = ".onnx"


def save(graph: Graph, file: Path) -> None:
    outputs = list(jax.eval_shape(graph.function, graph.inputs))

    def positional(*arrays: Any) -> tuple[Any, ...]:
        results = graph.function(dict(zip(graph.inputs, arrays, strict=True)))
        return tuple(results[name] for name in outputs)

    def named_lengths(spec: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
        shape = (size if isinstance(size, int) else str(size) for size in spec.shape)
        return jax.ShapeDtypeStruct(tuple(shape), spec.dtype)

    try:
        model = jax2onnx.to_onnx(
            positional,
            list(map(named_lengths, graph.inputs.values())),
            model_name=file.stem,
            input_names=list(graph.inputs),
            output_names=outputs,
        )
    except NotImplementedError as error:
        raise UserError(f"This model has no ONNX form: {error} Try --format stablehlo.") from error
    file.write_bytes(model.SerializeToString())


def load(file: Path) -> Call:
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    inputs, outputs = (
        [each.name for each in side] for side in (session.get_inputs(), session.get_outputs())
    )

    def call(given: Arrays) -> Arrays:
        results = session.run(outputs, {name: np.asarray(given[name]) for name in inputs})
        return dict(zip(outputs, results, strict=True))

    return call
