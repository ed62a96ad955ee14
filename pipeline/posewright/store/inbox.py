"""The inbox: folders that are watched for new data. Its files are read, and never moved."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from posewright.data.roles import ROLES, Role
from posewright.store.files import hash_value, read_json, write_json
from posewright.store.layout import INBOX, LOCAL

_TAKEN = f"{LOCAL}/inbox.json"
_UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".filepart", ".tmp")
_CLUTTER = ("thumbs.db", "desktop.ini")
_PARTS = ("images", "annotations", "annot", "labels", "labeled-data")
_ROLES: dict[str, Role] = {role: role for role in ROLES}
_ROLES |= {"labeled": "labelled", "unlabeled": "unlabelled", "backgrounds": "background"}


@dataclass(frozen=True)
class Delivery:
    """What one `add` reads."""

    path: Path
    role: Role
    files: dict[str, list[int]]
    """The size and time of each, by its path within the inbox."""
    changed: frozenset[Path]
    """Those that were not taken as they are now."""
    known: bool
    """Whether other files of it were taken before."""
    whole: bool
    """Nothing in it has been written to for a while."""


@dataclass(frozen=True)
class Inbox:
    root: Path
    settle: float
    """Seconds."""

    def deliveries(self) -> list[Delivery]:
        """Those with something new, the test images first."""
        taken, found = self._taken(), []
        for path in _visible(self.root / INBOX):
            if not (path.is_dir() and (role := _ROLES.get(path.name.lower()))):
                continue
            inner = _visible(path) if role in ("labelled", "test") else []
            # Each subfolder is one export, unless they are the parts of one.
            several = all(each.is_dir() and each.name.lower() not in _PARTS for each in inner)
            parts = inner if inner and several else [path]
            found += [self._survey(part, role, taken) for part in parts]
        new = [delivery for delivery in found if delivery.changed]
        return sorted(new, key=lambda delivery: ROLES.index(delivery.role))

    def waiting(self) -> str | None:
        """A name for all that is ready to be taken, if anything is."""
        ready = [each.files for each in self.deliveries() if each.whole]
        return hash_value(ready)[:16] if ready else None

    def mark(self, delivery: Delivery, problems: list[str], *, failed: bool = False) -> None:
        """It is read again only when a file changes, whether or not it could be added."""
        entry = {"files": delivery.files, "problems": problems, "failed": failed}
        write_json(self.root / _TAKEN, self._taken() | {self._name(delivery.path): entry})

    def problems(self) -> list[str]:
        taken = self._taken().items()
        said = [
            line
            for name, e in taken
            if (self.root / INBOX / name).exists()
            for line in e["problems"]
        ]
        folders = ", ".join(f"{INBOX}/{role}" for role in ROLES)
        strays = (path for path in _visible(self.root / INBOX) if path.name.lower() not in _ROLES)
        return said + [f"{path}: is not read. Move it into one of {folders}." for path in strays]

    def _survey(self, path: Path, role: Role, taken: dict[str, Any]) -> Delivery:
        files, latest = {}, 0.0
        for folder, _, names in os.walk(path):
            for file in (Path(folder, name) for name in (".", *names)):
                try:
                    stat = file.stat()
                except FileNotFoundError:  # renamed just now, or a broken link
                    continue
                # Not the time of modification, which a copy can bring along.
                latest = max(latest, stat.st_ctime)
                if file != Path(folder) and _counts(file):
                    files[self._name(file)] = [stat.st_size, stat.st_mtime_ns]
        entry = taken.get(self._name(path), {"files": {}, "failed": False})
        before = {} if entry["failed"] and entry["files"] != files else entry["files"]
        changed = (self.root / INBOX / name for name in files if files[name] != before.get(name))
        whole = time.time() - latest >= self.settle
        return Delivery(path, role, files, frozenset(changed), bool(before), whole)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root / INBOX).as_posix()

    def _taken(self) -> dict[str, Any]:
        return dict(read_json(self.root / _TAKEN)) if (self.root / _TAKEN).exists() else {}


def _counts(path: Path) -> bool:
    name = path.name.lower()
    return not (name.startswith(".") or name.endswith(_UNFINISHED) or name in _CLUTTER)


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if _counts(path))
