"""Finding the image that a row of a user's file means."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from posewright.errors import UserError


class NameIndex:
    """Matches file names whatever their folders, slashes and letter case, where that is clear."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: position for position, name in enumerate(names)}
        self._by_ending: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._whole: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            *folders, file = _parts(name)
            self._whole[(*folders, file)].append(position)
            for start in range(len(folders) + 1):
                for ending in {file, PurePosixPath(file).stem}:
                    self._by_ending[(*folders[start:], ending)].append(position)

    def find(self, name: str, where: str) -> int | None:
        """The position of the one name that ends with `name`, or that `name` ends with."""
        if name in self._exact:
            return self._exact[name]
        parts = _parts(name)
        endings = (self._whole.get(parts[start:]) for start in range(1, len(parts)))
        found = (
            self._whole.get(parts) or self._by_ending.get(parts) or next(filter(None, endings), [])
        )
        if len(found) > 1:
            first, second = (self._names[position] for position in found[:2])
            raise UserError(f"{where}: {name} could be {first} or {second}. Give its whole path.")
        return found[0] if found else None


def _parts(name: str) -> tuple[str, ...]:
    folded = unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    return PurePosixPath(folded).parts or ("",)
