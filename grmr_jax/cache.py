"""Folders that are built once, and named by a hash of everything that went into them."""

import hashlib
import json
import shutil
from collections.abc import Callable
from itertools import starmap
from pathlib import Path

from filelock import FileLock

from grmr_jax.files import cache_root, write_json

# Written last, with each file's checksum. A folder that disagrees with it is built again.
_CONTENTS = "contents.json"
_LARGE = 2**20  # Bytes. Hashing fewer is as quick as looking their hash up.


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def cached(kind: str, inputs: object, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills for these inputs. Other processes wait for the first."""
    folder = cache_root() / kind / digest(inputs)[:24]
    if is_whole(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                build(folder)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            write_json(folder / _CONTENTS, checksums(folder))
    return folder


def is_whole(folder: Path) -> bool:
    def agrees(name: str, recorded: str | int) -> bool:
        """Folders that were prepared by 0.2 record sizes."""
        file = folder / name
        return file.is_file() and (recorded == file.stat().st_size or recorded == sha256(file))

    try:
        contents = json.loads((folder / _CONTENTS).read_bytes())
        return bool(contents) and all(starmap(agrees, contents.items()))
    except (OSError, ValueError, AttributeError):
        return False


def checksums(path: Path) -> dict[str, str]:
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    return {file.relative_to(path).as_posix(): sha256(file) for file in files}


def fingerprint(path: Path) -> str:
    """A hash of what a file or folder holds, wherever it lies."""
    return digest(checksums(path))


def sha256(file: Path) -> str:
    """That of a large file is remembered until the file system records a change."""

    def compute() -> str:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    stat = file.stat()
    if stat.st_size < _LARGE:
        return compute()
    stamp = str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    try:
        folder = cached("fingerprints", stamp, lambda new: (new / "sha256").write_text(compute()))
    except OSError:  # A bundle is served where nothing can be written, too.
        return compute()
    return (folder / "sha256").read_text()
