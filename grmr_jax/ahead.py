"""Making the next item while this one is used."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise


def one_ahead[T](items: Iterable[T]) -> Iterator[T]:
    """Draws each item before it gives the one before, for work that starts when it is drawn."""
    return (item for item, _next in pairwise(chain(items, [None])))  # type: ignore[misc]


def in_background[T, U](make: Callable[[T], U], requests: Iterable[T]) -> Iterator[U]:
    with ThreadPoolExecutor(1) as worker:
        for future in one_ahead(worker.submit(make, each) for each in requests):
            yield future.result()
