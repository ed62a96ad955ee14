"""One command at a time changes a project."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from posewright.store.layout import DATA, HISTORY, LOCAL, OUTPUTS, PARTIAL, VERSIONED

log = logging.getLogger("posewright")

_LEFTOVERS = (
    *(f".{name}{PARTIAL}" for name in VERSIONED),
    *(f"{folder}/{PARTIAL}" for folder in (DATA, HISTORY, OUTPUTS, f"{OUTPUTS}/round_*")),
)


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """The system frees the lock when its holder dies. The next clears away what that one left."""
    lock = FileLock(root / LOCAL / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another Posewright command in this project to end.")
        lock.acquire()
    try:
        for path in [path for pattern in _LEFTOVERS for path in root.glob(pattern)]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        yield
    finally:
        lock.release()


def is_busy(root: Path) -> bool:
    try:
        with FileLock(root / LOCAL / "lock", blocking=False):
            return False
    except Timeout:
        return True
