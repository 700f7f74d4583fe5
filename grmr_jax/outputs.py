"""What an output may replace: an earlier one of its kind, and nothing that belongs to a run."""

import re
from collections.abc import Callable

from grmr_jax.errors import UserError
from grmr_jax.files import is_stream
from grmr_jax.locations import AnyPath, resolved

_RUN_MARK = "run.json"
_OF_A_RUN = re.compile(
    r"checkpoints|tensorboard|config\.yaml|metrics\.jsonl|\.lock"
    r"|(run|result|versions|tokenizer)\.json|predictions\.(dev|test)\.jsonl?",
    re.IGNORECASE,  # As some file systems are.
)


def require_replaceable(path: AnyPath, kind: str, is_earlier: Callable[[AnyPath], bool]) -> None:
    """Refuse a file, unless it is new, empty, or an earlier output of this `kind`."""
    if is_stream(path):
        return
    if path.is_dir():
        raise UserError(f"Cannot write {path}: it is a folder. Name a file.")
    require_outside_run(path)
    if beginning(path, 1) and not is_earlier(path):
        raise UserError(f"{path} exists and is no {kind}. Choose another name, or remove it.")


def require_outside_run(path: AnyPath) -> None:
    """A run's folder may hold a user's files too, but under other names than its own."""
    target = resolved(path)
    for part in target, *target.parents:
        if _OF_A_RUN.fullmatch(part.name) and (part.parent / _RUN_MARK).exists():
            raise UserError(f"{path} belongs to the run in {part.parent}. Choose another name.")


def beginning(path: AnyPath, size: int) -> bytes:
    """A file's first bytes, or none if there is no such file."""
    if not path.exists():
        return b""
    with path.open("rb") as file:
        return file.read(size)
