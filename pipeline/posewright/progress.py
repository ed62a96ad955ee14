"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, what: str, total: int | None = None) -> tqdm[Any]:
    """Wrap `items`, or count to `total`. Work that ends quickly shows nothing."""
    pause = 0.5 if sys.stderr.isatty() else 20.0
    return tqdm(items, desc=f"  {what}", total=total, leave=False, delay=pause, mininterval=pause)
