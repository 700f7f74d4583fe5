"""A dialog's state as a file: safetensors, with the text as JSON in its metadata."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from grmr_jax import outputs
from grmr_jax.data.conversations import Turn
from grmr_jax.data.documents import Part, joined
from grmr_jax.data.records import validated
from grmr_jax.errors import UserError
from grmr_jax.files import parse_json, read_bytes, writing
from grmr_jax.locations import AnyPath
from grmr_jax.readers.dialog import Contents
from grmr_jax.runs.manifest import format_of
from grmr_jax.runs.migrations import in_32_bits
from grmr_jax.settings import Settings

FORMAT = 2
_KEY = "grmr_dialog"


class Header(Settings):
    format: int = FORMAT
    model: str  # Its fingerprint.
    passage: str
    turns: list[Turn]
    documents: list[Part] = []


def write(path: AnyPath, contents: Contents, parts: Sequence[Part], model: str) -> None:
    outputs.require_replaceable(path, "saved dialog", _is_state)
    arrays = {name: np.array(array, order="C") for name, array in contents.arrays.items()}
    header = Header(model=model, passage=contents.passage, turns=contents.turns, documents=[*parts])
    fields = header.model_dump(mode="json")
    text = json.dumps(fields | {"sha256": checksum(fields, arrays)})
    with writing(path) as file:
        file.write(save(arrays, {_KEY: text}))


def read(path: AnyPath, model: str) -> tuple[Contents, list[Part]]:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Name a dialog that was saved.")
    content = read_bytes(path)
    try:
        arrays = load(content)
        # safetensors gives the metadata of files on a disk alone. It is in JSON, after its length.
        text = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"][
            _KEY
        ]
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is damaged, or is no saved dialog: {error}.") from error
    fields = parse_json(text, f"{path} is damaged: its header")
    format_of(fields, FORMAT, path)
    if not isinstance(fields, dict) or fields.pop("sha256", None) != checksum(fields, arrays):
        raise UserError(f"{path} is damaged: its checksum is wrong. Restore it from a copy.")
    header = validated(Header, fields, path, "a saved dialog")
    if header.model != model:
        raise UserError(
            f"{path} was saved with another model: its fingerprint is {header.model[:12]}, and "
            f"this model's is {model[:12]}. Load that model, or start a new dialog."
        )
    texts = {name: header.passage[start:end] for name, start, end in header.documents}
    if texts and joined(texts) != (header.passage, tuple(header.documents)):
        raise UserError(f"{path} is damaged: its documents don't make up its passage.")
    return Contents(header.passage, header.turns, in_32_bits(arrays)), header.documents


def _is_state(path: AnyPath) -> bool:
    return outputs.beginning(path, 64)[8:].startswith(f'{{"__metadata__":{{"{_KEY}"'.encode())


def checksum(fields: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
