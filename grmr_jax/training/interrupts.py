"""SIGTERM and Ctrl-C, put off until every host can stop at the same place."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from grmr_jax.errors import Interrupted
from grmr_jax.training import hosts

_received: list[int] = []


@contextmanager
def deferred() -> Iterator[None]:
    """Signals are only noted, for `pending` and `check`. A second Ctrl-C acts at once."""

    def note(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in _received:
            raise KeyboardInterrupt
        _received.append(number)

    # Python lets no other thread handle signals.
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT) if is_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        _received.clear()


def pending() -> int:
    """The number of the signal that this host has had, or 0."""
    return _received[0] if _received else 0


def check() -> None:
    """Stop here if any host has had a signal. All hosts must call it."""
    [number] = hosts.highest(pending())
    if number:
        raise Interrupted(number)
