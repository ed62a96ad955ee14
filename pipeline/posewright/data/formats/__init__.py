"""One module per format, behind one call."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from posewright.data.dataset import Dataset, Picture
from posewright.data.formats import folder
from posewright.data.formats.actions import with_actions
from posewright.data.formats.orientation import as_displayed
from posewright.data.formats.recognition import annotations_in, reader_of
from posewright.data.images import SUFFIXES, find_files
from posewright.data.skeleton import Skeleton
from posewright.data.video import is_video
from posewright.errors import UserError

_ANNOTATION_FOLDERS = ("annotations", "annot")


def read_dataset(
    path: Path, actions: Path | None = None, span: str | None = None, *, posed: bool = True
) -> Dataset:
    """The pictures at `path`, or those in `span`, with the tags in `actions`. None is decoded.

    Without `posed`, a folder's table of poses is taken for what `predict` left there.
    """
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    dataset = _read(Path(os.path.abspath(path)), posed)
    if not dataset.pictures:
        raise UserError(f"{path}: lists no images.")
    dataset = (with_actions(dataset, actions) if actions else dataset).between(span)
    return replace(dataset, pictures=[as_displayed(picture) for picture in dataset.pictures])


def _read(path: Path, posed: bool) -> Dataset:
    if path.name == "config.yaml" and (path.parent / "labeled-data").is_dir():
        path = path.parent
    if path.is_dir():
        if not (found := annotations_in(path, tables=posed)):
            return folder.read(path)
        (reader, files), root = found, path
    elif path.suffix.lower() in SUFFIXES or is_video(path):
        return folder.read(path)
    elif path.is_file() and (own := reader_of(path)):
        reader, files, root = own, [path], path.parent
    else:
        raise UserError(
            f"{path}: not a format that Posewright reads: images, videos, COCO, MPII, LSP, "
            "YOLO pose, DeepLabCut, SLEAP, CVAT, Label Studio, or a CSV of image, joint, x and y."
        )
    if root.name.lower() in _ANNOTATION_FOLDERS:  # their images lie beside that folder
        root = root.parent
    dataset = _joined([reader(file, root) for file in files], files)
    if path.is_dir() and not posed:
        listed = {picture.path for picture in dataset.pictures}
        if others := [file for file in find_files(path) if file not in listed]:
            dataset.problems.append(
                f"{files[0]} does not list {len(others)} of the images, such as {others[0]}. "
                "They were passed over. To read those, name their own folder."
            )
    return folder.with_folder_tags(dataset)


def _joined(parts: list[Dataset], files: list[Path]) -> Dataset:
    skeletons = [part.skeleton for part in parts if part.skeleton]
    skeleton = Skeleton.combined(parts[0].root, skeletons) if skeletons else None
    pictures = [_in_skeleton(p, part.skeleton, skeleton) for part in parts for p in part.pictures]
    name, count = next(iter(Counter(p.name for p in pictures).most_common(1)), ("", 0))
    if count > 1:
        holders = [
            f
            for f, part in zip(files, parts, strict=True)
            if any(p.name == name for p in part.pictures)
        ]
        other = f"also in {holders[1]}. Name the file to read" if holders[1:] else "twice"
        raise UserError(f"{holders[0]}: {name} is annotated {other}.")
    problems = [problem for part in parts for problem in part.problems]
    return replace(parts[0], pictures=pictures, skeleton=skeleton, problems=problems)


def _in_skeleton(picture: Picture, own: Skeleton | None, skeleton: Skeleton | None) -> Picture:
    if own is None or skeleton is None or own.joints == skeleton.joints:
        return picture
    instances = [
        one if one.pose is None else replace(one, pose=skeleton.take(one.pose, own))
        for one in picture.instances
    ]
    return replace(picture, instances=tuple(instances))
