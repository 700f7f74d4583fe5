"""From what a user names as a file or a folder to a path, on a disk or in a bucket."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from grmr_jax.errors import UserError

if TYPE_CHECKING:
    from etils import epath

type AnyPath = "Path | epath.Path"
type Name = str | os.PathLike[str]

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_BUCKET = "gs://"


def is_url(name: Name) -> bool:
    return _SCHEME.match(os.fspath(name)) is not None


def on_disk(name: Name) -> Path:
    """With `~` as the home folder. Unlike Path's own method, it lets a name like `~notes` be."""
    if is_url(name):
        raise UserError(f"{name} must be on a local or mounted disk. Copy it there first.")
    try:
        if b"\0" in os.fsencode(name):
            raise UserError(f"{name!r} holds a null character, which no file's name can.")
    except UnicodeEncodeError as error:
        raise UserError(
            f"{name} can't be a file's name in this system's encoding, {error.encoding}. "
            "Choose another name, or a UTF-8 locale."
        ) from error
    return Path(os.path.expanduser(name))  # noqa: PTH111


def locate(name: Name) -> AnyPath:
    """On a disk, or in a bucket of Google Cloud Storage."""
    if not is_url(name):
        return on_disk(name)
    if not re.match(rf"{_BUCKET}[^/]", os.fspath(name)):
        raise UserError(
            f"{name} is neither a path nor {_BUCKET}BUCKET/PATH, the one kind of address that is "
            "supported. Use a local folder, and copy to or from there."
        )
    if re.search(r"[][*?#]", os.fspath(name)):  # The clients would read and delete other objects.
        raise UserError(f"{name}: in a bucket, [ ] * ? and # are wildcards. Choose another name.")
    import fsspec.config  # Both are slow to import.
    from etils import epath

    # Or a host would never see what another has written.
    fsspec.config.conf.setdefault("gcs", {})["use_listings_cache"] = False
    return epath.Path(name)


def absolute(name: Name) -> str:
    """A name that means the same from any working directory."""
    path = locate(name)
    return str(path if is_url(path) else path.absolute())


def resolved(path: AnyPath) -> AnyPath:
    """Without links."""
    return path if is_url(path) else Path(path).resolve()


def local_folder(name: Name) -> Path | None:
    """The folder on a disk that `name` stands for, if it stands for one."""
    return on_disk(name) if not is_url(name) and os.path.isdir(on_disk(name)) else None  # noqa: PTH112
