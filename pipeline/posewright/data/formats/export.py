"""What a writer is given, whatever the format."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from posewright.data.formats.delimited import as_text
from posewright.data.images import portable
from posewright.data.poses import Array
from posewright.data.skeleton import Skeleton


@dataclass(frozen=True)
class Label:
    pose: Array
    box: Array
    provenance: dict[str, Any]
    """`sample`, `pseudo_label`, and for one that is, what finds its row in the ledger."""
    probability: Array | None = None
    """(joints,) for a pseudo-label."""


@dataclass(frozen=True)
class Page:
    """An image with its labels."""

    image: Path
    source: str
    width: int
    height: int
    video: str | None
    validation: bool
    labels: list[Label]

    @property
    def pseudo(self) -> bool:
        return any(label.probability is not None for label in self.labels)


@dataclass
class Export:
    skeleton: Skeleton
    pages: list[Page]
    problems: list[str] = field(default_factory=list)
    _stems: set[str] = field(default_factory=set)
    _rows: list[dict[str, Any]] = field(default_factory=list)

    def place(self, page: Page, root: Path, folder: str) -> str:
        """Write the image under its own name, or one like it, and give its path from `root`."""
        content, suffix = portable(page.image)
        stem = safe_name(PurePosixPath(page.source).stem)
        if stem.casefold() in self._stems:
            stem += f"-{page.image.name[:12]}"
        self._stems.add(stem.casefold())
        name = f"{folder}/{stem}{suffix}"
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
        self._rows += [
            {"image": name, "instance": number, "source": page.source} | label.provenance
            for number, label in enumerate(page.labels)
        ]
        return name

    def write_provenance(self, file: Path) -> None:
        """One row for each label of the images that were placed."""
        import pandas as pd

        table = pd.DataFrame(self._rows, dtype=object)
        table.map(lambda v: as_text(v) if isinstance(v, str) else v).to_csv(file, index=False)


def safe_name(text: str) -> str:
    return re.sub(r"[^\w.-]", "_", text).lstrip(".-")[:60] or "image"
