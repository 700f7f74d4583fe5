"""A dialog's state as a file: safetensors, with the text as JSON in its metadata."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from grmr_jax import limits
from grmr_jax.data.conversations import Turn
from grmr_jax.data.records import validated
from grmr_jax.errors import UserError
from grmr_jax.files import parse_json, replacing
from grmr_jax.runs.manifest import format_of
from grmr_jax.settings import Settings

FORMAT = 1
_KEY = "grmr_dialog"


class Contents(NamedTuple):
    passage: str
    turns: list[Turn]  # For a reader whose history is text.
    arrays: Mapping[str, Any]  # For one whose history is a memory.


class Header(Settings):
    format: int = FORMAT
    model: str  # Its fingerprint.
    passage: str
    turns: list[Turn]


def write(path: Path, contents: Contents, model: str) -> None:
    arrays = {name: np.array(array, order="C") for name, array in contents.arrays.items()}
    header = Header(model=model, passage=contents.passage, turns=contents.turns)
    fields = header.model_dump(mode="json")
    text = json.dumps(fields | {"sha256": _checksum(fields, arrays)})
    with replacing(path) as draft:
        draft.write_bytes(save(arrays, {_KEY: text}))


def read(path: Path, model: str) -> Contents:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Name a dialog that was saved.")
    limits.FILE.check(path.stat().st_size, path)
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {})[_KEY]
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is damaged, or is no saved dialog: {error}.") from error
    fields = parse_json(text, f"{path} is damaged: its header")
    format_of(fields, FORMAT, path)
    if not isinstance(fields, dict) or fields.pop("sha256", None) != _checksum(fields, arrays):
        raise UserError(f"{path} is damaged: its checksum is wrong. Restore it from a copy.")
    header = validated(Header, fields, path, "a saved dialog")
    if header.model != model:
        raise UserError(
            f"{path} was saved with another model: its fingerprint is {header.model[:12]}, and "
            f"this model's is {model[:12]}. Load that model, or start a new dialog."
        )
    return Contents(header.passage, header.turns, arrays)


def is_state(path: Path) -> bool:
    with path.open("rb") as file:
        return f'"{_KEY}"'.encode() in file.read(64)


def _checksum(fields: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
