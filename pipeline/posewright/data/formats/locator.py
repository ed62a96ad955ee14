"""Finding the file that an annotation names, and only among the data that the user named."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from posewright.data.dataset import Picture
from posewright.data.images import SUFFIXES, find_files
from posewright.data.names import NameIndex

_ELSEWHERE = re.compile(r"/|[A-Za-z][\w+.-]*:")  # an absolute path, a drive or a URL


class Locator:
    def __init__(self, file: Path, root: Path, suffixes: Collection[str] = SUFFIXES) -> None:
        """`file` holds the annotations, and lies within `root`."""
        self.file, self.root, self._suffixes = file, root, suffixes
        above = [folder for folder in file.parents if folder.is_relative_to(root)]
        self._bases = [base for folder in above for base in (folder, folder / "images")]

    def picture(self, name: str, **fields: Any) -> Picture:
        path = self.find(name)
        return Picture(path.relative_to(self.root).as_posix() if path else name, path, **fields)

    def find(self, name: str) -> Path | None:
        """By its path from the annotations' folder or one above, or else by that path's end."""
        given = PurePosixPath(name.replace("\\", "/"))
        if not given.is_absolute() and given.suffix.lower() in self._suffixes:
            for base in self._bases:
                path = Path(os.path.normpath(base / given))
                if path.is_relative_to(self.root) and os.path.isfile(path):
                    return path
        position = self._index.find(name, str(self.file))
        if position is None and _ELSEWHERE.match(str(given)):
            position = self._index.find(given.name, str(self.file))
        return None if position is None else self._files[position]

    @cached_property
    def _files(self) -> list[Path]:
        return find_files(self.root, self._suffixes)

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex([file.relative_to(self.root).as_posix() for file in self._files])
