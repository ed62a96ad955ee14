"""Letting the stages of a stream overlap, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def ahead[T](items: Iterable[T], count: int) -> Iterator[T]:
    """The same items, of which a thread makes up to `count` before they are asked for."""
    boxed, worker = ([item] for item in items), ThreadPoolExecutor(1)
    try:
        waiting = deque(worker.submit(lambda: next(boxed, [])) for _ in range(count))
        while found := waiting.popleft().result():
            waiting.append(worker.submit(lambda: next(boxed, [])))
            yield found[0]
    finally:
        worker.shutdown(cancel_futures=True)


def mapped[T, U](function: Callable[[T], U], items: Iterable[T], count: int) -> Iterator[U]:
    """As `map`, with `function` in a thread and up to `count` items ahead. `items` stays here."""
    waiting: deque[Future[U]] = deque()
    worker = ThreadPoolExecutor(1)
    try:
        for item in items:
            waiting.append(worker.submit(function, item))
            if len(waiting) > count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        worker.shutdown(cancel_futures=True)
