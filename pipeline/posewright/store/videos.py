"""A project's videos, kept by DVC, and their holds: one small file for each, kept in git."""

import hashlib
import re
import shutil
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from posewright.data.video.holds import MARKS, Hold
from posewright.errors import UserError
from posewright.store.files import hash_file, replacing, write_text
from posewright.store.layout import DATA, ENTRIES, HOLDS, LOCAL, VIDEOS
from posewright.store.reviews import ConflictError, first_problem, read_document

MAX_HOLDS = 800
CONTENT = "[0-9a-f]{64}"
_OWN = ("order", "pose")
_LONGEST_NAME = 50  # characters, of up to four bytes


class Annotations(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Literal[1] = 1
    video: str = Field(min_length=1, max_length=200)
    """Its name."""
    content: str = Field(pattern=f"^{CONTENT}$")
    """Its hash, which is its name in the data folder."""
    frames: int = Field(ge=1)
    holds: list[Hold] = Field(default=[], max_length=MAX_HOLDS)

    @model_validator(mode="after")
    def _within_and_apart(self) -> Self:
        end = -1
        for hold in sorted(self.holds, key=lambda hold: hold.start):
            for mark in (mark for mark in MARKS if getattr(hold, mark) >= self.frames):
                past = f"{mark.upper()} ({getattr(hold, mark)}) is past the end"
                raise PydanticCustomError("end", f"{past}: the last frame is {self.frames - 1}")
            if hold.start <= end:
                inside = f"START ({hold.start}) lies inside the hold that ends at {end}"
                raise PydanticCustomError("overlap", inside)
            end = hold.end
        return self

    @property
    def revision(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Videos:
    root: Path

    def read_all(self) -> dict[Path, Annotations]:
        found: dict[str, tuple[Path, Annotations]] = {}
        for file in sorted((self.root / HOLDS).glob("[!.]*.json")):
            if marked := read_document(file, Annotations, "a video's holds"):
                if marked.content in found:
                    raise UserError(f"{file}: is of the same video as {found[marked.content][0]}.")
                found[marked.content] = file, marked
        return dict(found.values())

    def find(self, name: str) -> tuple[Path, Annotations]:
        """By its hash or its name."""
        for file, marked in self.read_all().items():
            if name in (marked.content, marked.video):
                return file, marked
        raise UserError(f"{name}: no such file, and no video of this project.")

    def file(self, marked: Annotations) -> Path:
        if not (file := self.root / DATA / VIDEOS / marked.content).exists():
            raise UserError(
                f"{marked.video}: has holds, but is not in the project's data. Fetch it with "
                "`dvc pull`, or bring it in again with `posewright annotate VIDEO`."
            )
        return file

    def add(self, path: Path, name: str) -> Annotations:
        """Copy a video in, unless it is there. It needs no lock of the project's."""
        from posewright.data.video.reading import Video

        frames, content = len(Video(path)), hash_file(path)
        if not (stored := self.root / DATA / VIDEOS / content).exists():
            with replacing(stored) as partial:
                shutil.copyfile(path, partial)
        with self._lock():
            if not (self.root / DATA / ENTRIES).exists():  # by which data is known to be pulled
                from posewright.store.sources import Sources

                Sources.start(self.root / DATA)
            known = self.read_all().values()
            if same := [marked for marked in known if marked.content == content]:
                return same[0]
            stem, name = _plain(Path(name).stem)[:_LONGEST_NAME], _plain(Path(name).suffix[:8])
            taken = {file.stem.casefold() for file in (self.root / HOLDS).glob("*.json")}
            stem = stem.lstrip(".") or "video"
            name = stem + f"-{content[:8]}" * ((stem + name).casefold() in taken) + name
            marked = Annotations(video=name, content=content, frames=frames)
            self._write(self.root / HOLDS / f"{name}.json", marked)
            return marked

    def mark(self, name: str, holds: Sequence[object], revision: str | None = None) -> Annotations:
        """Replace all of a video's holds. With `revision`, only if they are still those."""
        with self._lock():
            file, marked = self.find(name)
            if revision not in (None, marked.revision):
                raise ConflictError("These holds were changed elsewhere. Yours were not saved.")
            try:
                marked = Annotations.model_validate(dict(marked) | {"holds": holds})
            except ValidationError as error:
                problem = first_problem(error, located=error.errors()[0]["type"] not in _OWN)
                raise UserError(f"{marked.video}: {problem}.") from None
            marked.holds.sort(key=lambda hold: hold.start)
            self._write(file, marked)
            return marked

    def remove(self, name: str) -> None:
        with self._lock():
            file, marked = self.find(name)
            if marked.holds:
                raise UserError(f"{file}: has {len(marked.holds)} holds. Delete them first.")
            (self.root / DATA / VIDEOS / marked.content).unlink(missing_ok=True)
            file.unlink()

    def _write(self, file: Path, marked: Annotations) -> None:
        """One line for each hold, for git's diffs."""
        head = marked.model_dump_json(exclude={"holds"}).removesuffix("}")
        holds = ",\n".join(hold.model_dump_json() for hold in marked.holds)
        write_text(file, f'{head},"holds":[\n{holds}\n]}}\n')

    def _lock(self) -> FileLock:
        return FileLock(self.root / LOCAL / "holds.lock")


def _plain(name: str) -> str:
    return re.sub(r"[^\w .()+-]", "_", unicodedata.normalize("NFC", name))
