"""What models and runs of earlier formats mean today."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from grmr_jax.data import layouts, sources
from grmr_jax.data.conversations import Conversation, Dataset, Kind, Turn
from grmr_jax.errors import UserError
from grmr_jax.locations import locate

# A stored config has every key of its time. One that came later has the value that acts as before.
BEFORE_THE_KEY = {
    "model.pointer_query": "memory",
    "model.gate_rate": 1.0,
    "model.attention_inputs": "raw",
    "model.history_padding": "masked",
}


def with_reader(manifest: Any) -> Any:
    """Manifests before run format 4 don't name their reader, which was one of two."""
    if not isinstance(manifest, dict) or "reader" in manifest:
        return manifest
    is_bert = isinstance(features := manifest.get("features"), dict) and "architecture" in features
    return {"reader": "bert" if is_bert else "grmr", **manifest}


def in_32_bits(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Earlier releases stored 64-bit floats when JAX was in that mode."""
    return {k: a.astype(np.float32) if a.dtype == np.float64 else a for k, a in arrays.items()}


def data_as_recorded(source: str, dataset: Dataset, recorded: Collection[str]) -> Dataset:
    """`dataset`, or its file as run format 3 read it, if that is what a run has `recorded`."""
    if not recorded or sources.is_split(source) or dataset.fingerprint() in recorded:
        return dataset
    layout = "quac" if dataset.layout.startswith("squad") else dataset.layout
    try:
        earlier = layouts.read_file(locate(source), layout=layout)
    except UserError:  # Then it could not be read before either.
        return dataset
    if layout == "jsonl":
        earlier = Dataset(layout, tuple(map(_at_first_occurrences, earlier.conversations)))
    return earlier if earlier.fingerprint() in recorded else dataset


def _at_first_occurrences(conversation: Conversation) -> Conversation:
    def placed(turn: Turn) -> Turn:
        if not (answer := turn.answer) or answer.kind is not Kind.SPAN or answer.start is not None:
            return turn
        found = re.search(rf"(?<!\w){re.escape(answer.text.strip())}(?!\w)", conversation.passage)
        start, end = found.span() if found else (None, None)
        return replace(turn, answer=replace(answer, start=start, end=end))

    return replace(conversation, turns=tuple(map(placed, conversation.turns)))
