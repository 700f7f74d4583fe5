"""Reading users' files, and writing files whole or not at all."""

import io
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import platformdirs

from grmr_jax import limits
from grmr_jax.errors import UserError
from grmr_jax.locations import AnyPath, is_url, on_disk


def cache_root() -> Path:
    chosen = os.environ.get("GRMR_CACHE") or platformdirs.user_cache_dir("grmr-jax")
    return on_disk(chosen).absolute()


def compiled_programs() -> Path:
    return cache_root() / "compiled"


def read_bytes(path: AnyPath, limit: limits.Limit = limits.FILE) -> bytes:
    try:
        with path.open("rb") as file:
            size = _size(file) if file.seekable() else 0
            limit.check(size, path)
            limit.check(len(content := file.read(size or limit.most + 1)), path)  # As for a pipe.
        return content
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or repr(error)
        raise UserError(f"Cannot read {path}: {cause}. Check the path.") from error


def decoded(content: bytes, origin: object) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise UserError(f"{origin} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from error


def read_text(path: AnyPath, limit: limits.Limit = limits.FILE) -> str:
    return decoded(read_bytes(path, limit), path)


def _size(file: IO[bytes]) -> int:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return size


def parse_json(text: str, origin: object) -> Any:
    try:
        value = json.loads(text)
    except RecursionError as error:
        raise limits.NESTING.refusal(origin) from error
    except ValueError as error:
        # UTF-16 without a byte-order mark passes for UTF-8.
        remedy = "Save it as UTF-8" if "\0" in text[:4] else "Mend or replace it"
        raise UserError(f"{origin} is not valid JSON: {error}. {remedy}.") from error
    level, depth = [value], 0
    while nested := [each for each in level if type(each) in (dict, list)]:
        limits.NESTING.check(depth := depth + 1, origin)
        level = [*chain.from_iterable(x.values() if type(x) is dict else x for x in nested)]
    return value


def read_json(path: AnyPath, limit: limits.Limit = limits.FILE) -> Any:
    return parse_json(read_text(path, limit), path)


@contextmanager
def replacing(path: AnyPath) -> Iterator[AnyPath]:
    """A draft that takes the place of `path` in one step, so a failure leaves what was there."""
    try:
        if path.is_dir():
            raise UserError(f"Cannot write {path}: it is a folder. Name a file.")
        if is_stream(path):
            yield path
            return
        if not is_url(path):
            path = Path(path).resolve()  # A link is written through.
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
    with writing(path) as file:
        file.write(text.encode())


@contextmanager
def writing(path: AnyPath) -> Iterator[IO[bytes]]:
    with replacing(path) as draft, draft.open("ab" if is_stream(draft) else "wb") as file:
        yield file


def is_stream(path: AnyPath) -> bool:
    """One that is added to and never replaced. Standard output may be a file that holds more."""
    if is_url(path):
        return False
    path = Path(path)
    return path.is_fifo() or path.is_char_device() or str(path).startswith(("/dev/std", "/dev/fd/"))


def write_json(path: AnyPath, value: object) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def copy(source: AnyPath, target: AnyPath) -> None:
    """To or from a bucket too."""
    with source.open("rb") as original, target.open("wb") as file:
        shutil.copyfileobj(original, file)
