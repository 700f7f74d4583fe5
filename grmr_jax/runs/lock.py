"""Keeping a second run out of a folder, in a way that a killed run doesn't block for ever."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from filelock import FileLock, Timeout

from grmr_jax.errors import UserError
from grmr_jax.locations import AnyPath, is_url

LOCK = ".lock"
RENEWAL_SECONDS = 10.0


def locked(folder: AnyPath) -> AbstractContextManager[object]:
    if is_url(folder):
        return _leased(folder)
    try:
        return FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise _in_use(folder) from error


@contextmanager
def _leased(folder: AnyPath) -> Iterator[None]:
    """A bucket has no locks, so its holder keeps changing a file, and empties it at the end."""
    file, released = folder / LOCK, threading.Event()

    def stamp() -> str:
        file.write_text(text := uuid.uuid4().hex)
        return text

    def refuse_if_it_changes(text: str, seconds: float) -> None:
        time.sleep(seconds)
        if file.read_text() not in (text, ""):
            raise _in_use(folder)

    def renew() -> None:
        while not released.wait(RENEWAL_SECONDS):
            with suppress(Exception):  # One lost request must not end the renewals.
                stamp()

    if file.exists() and (found := file.read_text()):
        refuse_if_it_changes(found, 3 * RENEWAL_SECONDS)
    refuse_if_it_changes(stamp(), RENEWAL_SECONDS / 5)  # Of two that start together, one wins.
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        file.write_text("")


def _in_use(folder: AnyPath) -> UserError:
    return UserError(f"Another process is training in {folder}. Wait, or choose a new --workdir.")
