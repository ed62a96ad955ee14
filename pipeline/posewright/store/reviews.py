"""What people have said about samples of the pool: one small file each, kept in git."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from posewright.errors import UserError
from posewright.store.files import write_text
from posewright.store.layout import LOCAL, REVIEWS

SAMPLE_ID = "[0-9a-f]{16}"
MAX_BYTES = 2_000_000
_UNDO_DEPTH = 50

Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
Ruling = Literal["accepted", "rejected", "corrected"]


class Edit(BaseModel):
    """The whole of a review after one change."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    verdict: Ruling
    joints: dict[str, tuple[Coordinate, Coordinate] | None] = {}
    """Those that the person has settled. None is a joint that must not be trained on."""
    author: str = Field(min_length=1, max_length=200)
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class Review(BaseModel):
    version: Literal[1] = 1
    source: str
    """For people who read the file."""
    edits: list[Edit] = Field(min_length=1)
    """The last one holds. The others are there to undo to."""

    @property
    def revision(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]


def first_problem(error: ValidationError, *, located: bool = True) -> str:
    problem = error.errors()[0]
    return f"{' '.join(map(str, problem['loc'] * located))}: {problem['msg']}".removeprefix(": ")


def read_document[Document: BaseModel](
    file: Path, shape: type[Document], what: str
) -> Document | None:
    """A small JSON file that people may have edited or merged. None if it is not there."""
    try:
        if file.stat().st_size > MAX_BYTES:
            raise UserError(f"{file}: larger than the limit of {MAX_BYTES // 10**6} MB.")
        return shape.model_validate_json(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        raise UserError(f"{file}: not {what}, as it is not UTF-8.") from error
    except ValidationError as error:
        problem = f"not {what} ({first_problem(error)})"
        raise UserError(f"{file}: {problem}. Mend it, or delete it.") from error


class ConflictError(UserError):
    """The file has changed since its editor read it."""


@dataclass(frozen=True)
class Reviews:
    """A change names the `revision` that it builds on: "" for none, or None to take any."""

    root: Path

    def samples(self) -> list[str]:
        names = (file.stem for file in (self.root / REVIEWS).glob("*.json"))
        return sorted(name for name in names if re.fullmatch(SAMPLE_ID, name))

    def read_all(self) -> dict[str, Review]:
        return {sample: review for sample in self.samples() if (review := self.read(sample))}

    def own_paths(self, tracked: set[str]) -> list[str]:
        """Of the reviews, and of those among `tracked` that have been undone."""
        gone = [path for path in tracked if re.fullmatch(rf"{REVIEWS}/{SAMPLE_ID}\.json", path)]
        return sorted({*gone, *(f"{REVIEWS}/{sample}.json" for sample in self.samples())})

    def read(self, sample: str) -> Review | None:
        return read_document(self._file(sample), Review, "a review")

    def add(self, sample: str, source: str, edit: Edit, revision: str | None = None) -> None:
        with self._lock():
            review = self._read_at(sample, revision)
            edits = [*(review.edits if review else []), edit][-_UNDO_DEPTH:]
            self._write(sample, Review(source=source, edits=edits))

    def undo(self, sample: str, revision: str | None = None) -> None:
        """The file is then as it was before, so what was current then is current again."""
        with self._lock():
            if (review := self._read_at(sample, revision)) is None:
                raise UserError(f"{sample}: has no review to undo.")
            review.edits.pop()
            if review.edits:
                self._write(sample, review)
            else:
                self._file(sample).unlink()

    def _read_at(self, sample: str, revision: str | None) -> Review | None:
        review = self.read(sample)
        if revision not in (None, review.revision if review else ""):
            who = review.edits[-1].author if review else "Someone"
            raise ConflictError(f"{who} has changed this review meanwhile. Yours was not saved.")
        return review

    def _write(self, sample: str, review: Review) -> None:
        """One line for each edit, for git's diffs."""
        head = review.model_dump_json(exclude={"edits"}).removesuffix("}")
        edits = ",\n".join(edit.model_dump_json() for edit in review.edits)
        write_text(self._file(sample), f'{head},"edits":[\n{edits}\n]}}\n')

    def _file(self, sample: str) -> Path:
        if not re.fullmatch(SAMPLE_ID, sample):
            raise UserError(f"{sample!r} is not a sample's id.")
        return self.root / REVIEWS / f"{sample}.json"

    def _lock(self) -> FileLock:
        """Not the project's, which a run holds for as long as it takes."""
        return FileLock(self.root / LOCAL / "reviews.lock")
