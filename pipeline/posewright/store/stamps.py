"""Stamps: what an output was made from, kept inside it so that it travels with DVC."""

import os
import re
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from posewright.store.files import hash_file, hash_value, read_json, write_json

STAMP = "stamp.json"
SUMMARY = "summary"
_VERSION = 1
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^\s*from (posewright[\w.]*) import \(?([\w, ]*)", re.MULTILINE)
_NOT_CODE = {"posewright.params", "posewright.presets"}  # a step's parameters are hashed by value


def hash_content(path: Path) -> str | None:
    """Of a file, or of a folder without its stamp and summary. None if there is no such thing."""
    if not path.is_dir():
        return hash_file(path) if path.exists() else None
    hashes = {}
    for folder, subfolders, files in os.walk(path):
        if Path(folder) == path:
            subfolders[:] = [name for name in subfolders if name != SUMMARY]
            files = [name for name in files if name != STAMP]
        for file in (Path(folder, name) for name in files if not name.startswith(".")):
            with suppress(FileNotFoundError):  # a review that was undone just now
                hashes[file.relative_to(path).as_posix()] = hash_file(file)
    return hash_value(hashes)


def copy_content(source: Path, target: Path, *without: str) -> None:
    """Copy an output folder without its stamp and summary."""
    ignore = shutil.ignore_patterns(STAMP, SUMMARY, *without)
    shutil.copytree(source, target, ignore=ignore, dirs_exist_ok=True)


@cache
def code_version(module: str) -> str:
    """Hash of the source of `module`, and of every module of Posewright's that it reaches."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and name not in _NOT_CODE:
            sources[name], imported = _source(name)
            waiting += imported
    return hash_value(sources)[:16]


@cache
def _source(module: str) -> tuple[str, list[str]]:
    base = _PACKAGE.joinpath(*module.split(".")[1:])
    path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
    text = path.read_text(encoding="utf-8")
    imported = []
    for origin, names in _IMPORT.findall(text):
        folder = _PACKAGE.joinpath(*origin.split(".")[1:])
        modules = [name for name in re.findall(r"\w+", names) if (folder / f"{name}.py").exists()]
        imported += [origin, *(f"{origin}.{name}" for name in modules)]
    return hash_value(text), imported


def write_stamp(folder: Path, origin: dict[str, Any]) -> None:
    write_json(folder / STAMP, _stamp(folder, origin))


def is_current(folder: Path, origin: dict[str, Any]) -> bool:
    """Whether `folder` was made from `origin`, and is still as it was made."""
    stamp = read_stamp(folder)
    return stamp is not None and stamp.get("origin") == origin and stamp == _stamp(folder, origin)


def read_stamp(folder: Path) -> dict[str, Any] | None:
    try:
        stamp = read_json(folder / STAMP)
    except OSError, ValueError:
        return None
    return stamp if isinstance(stamp, dict) else None


def _stamp(folder: Path, origin: dict[str, Any]) -> dict[str, Any]:
    return {
        "version": _VERSION,
        "origin": origin,
        "content": hash_content(folder),
        "summary": hash_content(folder / SUMMARY),
    }
