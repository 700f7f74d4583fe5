"""Reading users' files, and writing files whole or not at all."""

import io
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def replacing(path: AnyPath) -> Iterator[AnyPath]:
    """A draft that takes the place of `path` in one step, so a failure leaves what was there."""
    try:
        if path.is_dir():
            raise UserError(f"Cannot write {path}: it is a folder. Name a file.")
        if _is_stream(path):
            yield path
            return
        if isinstance(path, Path) and path.is_symlink():
            path = path.resolve()
        draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            if draft.exists():
                draft.unlink()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or repr(error)}.") from error


def write_text(path: AnyPath, text: str) -> None:
    with replacing(path) as draft, draft.open("ab" if _is_stream(draft) else "wb") as file:
        file.write(text.encode())


def _is_stream(path: AnyPath) -> bool:
    """One that is added to and never replaced. Standard output may be a file that holds more."""
    if not isinstance(path, Path):
        return False
    return path.is_fifo() or path.is_char_device() or str(path).startswith(("/dev/std", "/dev/fd/"))


def write_json(path: AnyPath, value: object) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")
