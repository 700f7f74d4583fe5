"""What the graph examples share: opening a graph in either format, and decoding its logits."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

Arrays = dict[str, np.ndarray]


def open_graph(export: Path, name: str) -> tuple[dict[str, tuple], Callable[[Arrays], Arrays]]:
    """The shape and type of each input, and a function that picks its inputs from a dict."""
    if (file := export / f"{name}.onnx").exists():
        import onnxruntime

        session = onnxruntime.InferenceSession(file)
        outputs = [each.name for each in session.get_outputs()]
        inputs = {
            each.name: (each.shape, each.type[len("tensor(") : -1].replace("float", "float32"))
            for each in session.get_inputs()
        }

        def run(arrays: Arrays) -> Arrays:
            return dict(zip(outputs, session.run(outputs, arrays), strict=True))
    else:
        import jax

        graph = jax.export.deserialize(bytearray((export / f"{name}.stablehlo").read_bytes()))
        (avals,), _ = graph.in_tree.unflatten(graph.in_avals)
        inputs, run = {key: (a.shape, a.dtype) for key, a in avals.items()}, graph.call

    return inputs, lambda known: run({k: np.asarray(known[k], t) for k, (_, t) in inputs.items()})


def decode(export: Path, logits: Arrays, passage: str, offsets: list[tuple[int, int]]) -> str:
    header = json.loads((export / "bundle.json").read_text(encoding="utf-8"))
    sums = np.add.outer(np.asarray(logits["start"]), np.asarray(logits["end"]))
    further = np.arange(len(sums)) - np.arange(len(sums))[:, None]
    sums[(further < 0) | (further >= header["max_answer_tokens"])] = -np.inf
    first, last = np.unravel_index(sums.argmax(), sums.shape)
    yes, no, unknown = 2 * np.asarray(logits["kinds"])
    layouts = {source["layout"] for source in header["manifest"]["sources"]["train"]}
    if layouts <= {"quac", "squad1", "squad2"}:
        yes = no = -np.inf  # These have no such answers.
    span = passage[offsets[first][0] : offsets[last][1]]
    ranked = (sums.max(), span), (yes, "yes"), (no, "no")
    return max(*ranked, (unknown - header["unknown_threshold"], "unknown"))[1]
