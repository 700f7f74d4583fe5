"""The server's open dialogs. They are only in memory, and within limits."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from fastapi import HTTPException

from grmr_jax import limits
from grmr_jax.dialogs.dialog import Dialog
from grmr_jax.dialogs.undoable import Undoable


@dataclass
class _Entry:
    characters: int
    used: float = field(default_factory=time.monotonic)
    talk: Undoable | None = None
    is_busy: bool = True


def require_within(limit: limits.Limit, found: int, status: int) -> None:
    if found > limit.most:
        message = f"{limit.of} may have at most {limit.most:,} {limit.unit}. {limit.remedy}"
        raise HTTPException(status, message)


class OpenDialogs:
    def __init__(self) -> None:
        self._entries, self._lock = dict[str, _Entry](), threading.Lock()

    def add(self, characters: int, start: Callable[[], Dialog]) -> str:
        """Its room is taken before the slow work, which other requests don't wait for."""
        name, entry = secrets.token_urlsafe(18), _Entry(characters)
        self.expire()
        with self._lock:
            held = sum(each.characters for each in self._entries.values())
            require_within(limits.DIALOGS, len(self._entries) + 1, 429)
            require_within(limits.HELD, held + characters, 429)
            self._entries[name] = entry
        try:
            entry.talk = Undoable(start())
        except BaseException:
            self.close(name)
            raise
        entry.used, entry.is_busy = time.monotonic(), False
        return name

    @contextmanager
    def use(self, name: str) -> Iterator[Undoable]:
        """Requests never queue for a dialog, so one client can't tie up all the threads."""
        self.expire()
        with self._lock:
            if not ((entry := self._entries.get(name)) and entry.talk):
                raise _missing()
            if entry.is_busy:
                raise HTTPException(409, "This dialog is still answering. Wait for that reply.")
            entry.is_busy = True
        try:
            yield entry.talk
        finally:
            entry.used, entry.is_busy = time.monotonic(), False

    def close(self, name: str) -> None:
        with self._lock:
            if not self._entries.pop(name, None):
                raise _missing()

    def expire(self) -> None:
        oldest = time.monotonic() - limits.IDLE.most
        with self._lock:
            self._entries = {
                name: each
                for name, each in self._entries.items()
                if each.is_busy or each.used > oldest
            }


def _missing() -> HTTPException:
    minutes = limits.IDLE.most // 60
    return HTTPException(
        404, f"There is no such dialog. One ends after {minutes} idle minutes. Start a new one."
    )
