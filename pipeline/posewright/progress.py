"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):  # type: ignore[type-arg]
    """With a lock for threads. tqdm's own is for processes, and starts one to track it."""


_Bar.set_lock(threading.RLock())


def progress(items: Iterable[Any] | None, what: str, total: int | None = None) -> tqdm[Any]:
    """Wrap `items`, or count to `total`. Work that ends quickly shows nothing."""
    pause = 0.5 if sys.stderr.isatty() else 20.0
    return _Bar(items, desc=f"  {what}", total=total, leave=False, delay=pause, mininterval=pause)
