"""Reading users' files, and writing files whole or not at all."""

import io
import json
import os
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import platformdirs

from grmr_jax.errors import UserError

if TYPE_CHECKING:
    from etils import epath

AnyPath: TypeAlias = "Path | epath.Path"  # All paths of a run's folder are the second kind.


def cache_root() -> Path:
    chosen = os.environ.get("GRMR_CACHE") or platformdirs.user_cache_dir("grmr-jax")
    return Path(chosen).expanduser().absolute()


def read_text(path: AnyPath) -> str:
    try:
        with io.TextIOWrapper(path.open("rb"), "utf-8-sig") as text:
            return text.read()
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from error
    except OSError as error:
        cause = error.strerror or repr(error)
        raise UserError(f"Cannot read {path}: {cause}. Check the path.") from error


def parse_json(text: str, origin: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{origin} is not valid JSON: {error}. Mend or replace it.") from error


def read_json(path: AnyPath) -> Any:
    return parse_json(read_text(path), path)


def write_text(path: AnyPath, text: str) -> None:
    """Replace `path` in one step, so that a failure leaves what was there."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise UserError(f"Cannot write {path}: {error.strerror or repr(error)}.") from error


def write_json(path: AnyPath, value: object) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")
