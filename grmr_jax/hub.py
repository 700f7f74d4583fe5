"""Files from the Hugging Face Hub. A name may end in `@` and a revision."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.locations import Name

_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*(@[\w./-]+)?", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{40}")


class Unavailable(UserError):
    """Its text is the client's reason, for the caller to build a message on."""


def is_name(name: Name) -> bool:
    """Beside a folder `runs`, `runs/typo` is a mistake and never a stranger's model."""
    found = isinstance(name, str) and _NAME.fullmatch(name)
    return bool(found and not os.path.lexists(found[1]))


def download(name: str, files: Sequence[str], *, needed: Sequence[str] = ()) -> Path:
    """A folder with those of `files` that the model has.

    A commit never changes, so the Hub isn't asked about one whose `needed` files are here.
    """
    import huggingface_hub  # Slow to import, and a folder needs none.

    repository, _, revision = name.partition("@")

    def snapshot(*, offline: bool) -> Path:
        found = huggingface_hub.snapshot_download(
            repository, revision=revision or None, allow_patterns=[*files], local_files_only=offline
        )
        return Path(found)

    if needed and _COMMIT.fullmatch(revision):
        with suppress(OSError, ValueError):
            folder = snapshot(offline=True)
            if all((folder / each).is_file() for each in needed):
                return folder
    try:
        return snapshot(offline=False)
    except Exception as error:  # Its own errors, and those of its HTTP client.
        raise Unavailable(str(error).strip().partition("\n")[0]) from error


def pinned(name: str, folder: Path) -> str:
    """The name with the commit that `download` gave in `folder`."""
    return f"{name.partition('@')[0]}@{folder.name}" if _COMMIT.fullmatch(folder.name) else name


def command(name: str) -> str:
    """With which a user can fetch the model on another machine."""
    repository, _, revision = name.partition("@")
    at = f" --revision {revision}" if revision else ""
    kinds = " ".join(f"--include '*.{each}'" for each in ("json", "txt", "model", "safetensors"))
    return f"hf download {repository}{at} {kinds} --local-dir encoder"


def verify(file: Path, name: str) -> None:
    """The Hub's cache links a large file to a blob named by its SHA-256, but compares nothing."""
    if not file.is_symlink():
        return
    # Only the first link has that name. The blob may be a link too, to one that models share.
    blob = file.parent / file.readlink()
    if re.fullmatch(r"[0-9a-f]{64}", blob.name) and cache.sha256(file) != blob.name:
        for each in file.resolve(), blob, file:
            each.unlink(missing_ok=True)
        raise UserError(
            f"The download of {name} has the wrong checksum, and was removed. "
            "Repeat the command, or name a folder that holds the model."
        )
