"""Hashing files, and replacing them so that a crash leaves the old or the new, never a part."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from posewright.store.layout import LOCAL

_LARGE = 10**7  # bytes


def hash_file(path: Path) -> str:
    stat = path.stat()
    return _hash_file(path, stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns)


@lru_cache(maxsize=100_000)
def _hash_file(path: Path, size: int, *identity: int) -> str:
    """That of a large file in a project is noted there, for as long as the file is untouched."""
    homes = (folder / LOCAL for folder in path.absolute().parents if size > _LARGE)
    if (home := next(filter(Path.is_dir, homes), None)) is None:
        return _digest(path)
    note, state = home / "hashes" / hash_value(str(path.absolute())), [size, *identity]
    with suppress(OSError, ValueError):
        *noted, digest = read_json(note)
        if noted == state:
            return str(digest)
    digest = _digest(path)
    with suppress(OSError):
        write_json(note, [*state, digest])
    return str(digest)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def last_change(path: Path) -> int:
    """When a file, or anything in a folder, was last written, renamed or deleted; in ns."""
    times = [0]
    for each in (path, *path.rglob("*")):
        with suppress(FileNotFoundError):
            times.append(each.stat().st_ctime_ns)
    return max(times)


def hash_value(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write a file at, which takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:40]}.{uuid.uuid4().hex}.partial")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """The same for a folder. The caller holds the project's lock."""
    partial, old = (
        path.with_name(f".{path.name}.{suffix}") for suffix in ("partial", "old.partial")
    )
    for leftover in (partial, old):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        if path.exists():
            path.rename(old)
        partial.rename(path)
    finally:
        for leftover in (partial, old):
            shutil.rmtree(leftover, ignore_errors=True)
