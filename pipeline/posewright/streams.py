"""Letting the stages of a stream overlap, in bounded memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterable[T], count: int) -> Iterator[T]:
    """The same items, of which a thread makes up to `count` before they are asked for."""
    boxed, worker = ([item] for item in items), ThreadPoolExecutor(1)
    try:
        waiting = deque(worker.submit(lambda: next(boxed, [])) for _ in range(count))
        while found := waiting.popleft().result():
            waiting.append(worker.submit(lambda: next(boxed, [])))
            yield found[0]
    finally:
        worker.shutdown(cancel_futures=True)
