"""Telling which format a file is in, and which files in a folder are annotations."""

import re
from collections.abc import Callable
from pathlib import Path

from posewright.data.dataset import Dataset
from posewright.data.formats import (
    coco,
    cvat,
    deeplabcut,
    label_studio,
    lsp,
    matlab,
    mpii,
    predictions,
    sleap,
    yolo,
)
from posewright.data.images import find_files
from posewright.errors import UserError

Reader = Callable[[Path, Path], Dataset]
"""Takes the annotations' file, and the folder outside which nothing may be read."""

_PEEK = 1 << 18
_DEPTH = 2
_TABLE = (".csv", ".tsv")
# The first whose patterns are all near the file's start or end. Parsing the file would make a
# damaged one look like no annotations at all.
_SIGNS: list[tuple[tuple[str, ...], list[bytes], Reader]] = [
    ((".json",), [rb'"keypoint(labels)?"', rb'"result"'], label_studio.read),
    ((".json",), [rb'"(file_name|image_id)"', rb'"(images|annotations|categories)"'], coco.read),
    ((".json",), [rb'"(joints|center)"', rb'"image"', rb'"(joints_vis|scale)"'], mpii.read_list),
    ((".xml",), [rb"<annotations\b"], cvat.read),
    ((".yaml", ".yml"), [rb"kpt_shape"], yolo.read),
    (_TABLE, [rb"(?im)^\W*bodyparts\b", rb"(?im)^\W*coords\b"], deeplabcut.read),
    (_TABLE, [rb"(?i)\bjoint\b", rb"(?i)\bimage\b"], predictions.read),
    ((".slp",), [], sleap.read),
]
_SUFFIXES = {".mat"}.union(*(suffixes for suffixes, *_ in _SIGNS))


def reader_of(file: Path) -> Reader | None:
    suffix = file.suffix.lower()
    if suffix == ".mat":
        names = matlab.variables(file)
        return mpii.read_release if "RELEASE" in names else lsp.read if "joints" in names else None
    if suffix in _TABLE and file.name.lower().startswith("collecteddata"):
        return deeplabcut.read
    ends = _ends(file) if suffix in _SUFFIXES else b""
    for suffixes, patterns, reader in _SIGNS:
        if suffix in suffixes and all(re.search(pattern, ends) for pattern in patterns):
            return reader
    return None


def annotations_in(folder: Path, *, tables: bool) -> tuple[Reader, list[Path]] | None:
    """The one format in `folder`, and its files. A plain table counts only with `tables`.

    That is because `predict` writes one, often beside the images.
    """
    found: dict[Reader, list[Path]] = {}
    for file in find_files(folder, _SUFFIXES, _DEPTH):
        if file.suffix.lower() == ".mat" and not re.match(r"joints|mpii", file.name.lower()):
            continue  # it may be of any size, and of a version that cannot be opened
        reader = reader_of(file)
        if reader is deeplabcut.read and re.search(rb"(?i)likelihood", _ends(file)):
            continue
        if reader is cvat.read and b"skeleton" not in _ends(file):
            continue
        if reader:
            found.setdefault(reader, []).append(file)
    if not tables or len(found) > 1:
        found.pop(predictions.read, None)
    if len(found) > 1:
        first, second, *_ = (files[0].relative_to(folder) for files in found.values())
        raise UserError(f"{folder}: holds both {first} and {second}. Name the file to read.")
    for reader, files in found.items():  # COCO's download also has files of boxes and captions
        posed = [file for file in files if reader is coco.read and b'"keypoints"' in _ends(file)]
        return reader, posed or files
    return None


def _ends(file: Path) -> bytes:
    with file.open("rb") as stream:
        start = stream.read(_PEEK)
        stream.seek(max(len(start), file.stat().st_size - _PEEK))
        # Without these bytes UTF-16 is recognised too, and then refused for what it is.
        return (start + stream.read(_PEEK)).replace(b"\0", b"").replace(b"\r", b"\n")
