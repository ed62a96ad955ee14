"""Label Studio's JSON export: keypoints in percent, each tied to its subject's rectangle."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from posewright.data.boxes import bounds
from posewright.data.dataset import Dataset, Instance, Picture
from posewright.data.formats.documents import Record, read_json, read_xml
from posewright.data.formats.locator import Locator
from posewright.data.images import SUFFIXES, find_files, read_content
from posewright.data.poses import Array
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


class _Value(Record):
    x: float = np.nan
    y: float = np.nan
    width: float = np.nan
    height: float = np.nan
    rotation: float = 0
    keypointlabels: list[str] | None = None
    labels: list[str] | None = None


class _Result(Record):
    id: str = ""
    type: str
    value: _Value = _Value()
    parentID: str | None = None
    from_id: str | None = None
    to_id: str | None = None
    original_width: int = 0
    original_height: int = 0


class _Annotation(Record):
    result: list[_Result]
    was_cancelled: bool | None = None
    ground_truth: bool | None = None
    updated_at: str | None = None


class _Task(Record):
    id: str = "?"
    data: dict[str, Any]
    annotations: list[_Annotation] | None = None


def read(file: Path, root: Path) -> Dataset:
    tasks = read_json(file, list[_Task])
    results = [_latest(task) for task in tasks]
    points = [_points(found) for found in results]
    seen = list(dict.fromkeys(name for found in points for name, _ in found))
    skeleton = Skeleton.named(file, _declared_joints(file, seen) or seen)
    locator, pictures = Locator(file, root), []
    for task, found, named in zip(tasks, results, points, strict=True):
        where = f"{file}: task {task.id}"
        size = next(((r.original_width, r.original_height) for _, r in named), None)
        if size and not all(size):
            raise UserError(f"{where} lacks original_width, so its percentages give no pixels.")
        instances = _instances(where, found, named, size, skeleton) if size else ()
        pictures.append(_picture(where, task, locator, instances=instances, size=size))
    return Dataset("label-studio", root, pictures, skeleton)


def _latest(task: _Task) -> list[_Result]:
    """Of several annotations of one image, the one marked as ground truth or else the last."""
    kept = [annotation for annotation in task.annotations or [] if not annotation.was_cancelled]
    kept.sort(key=lambda one: (bool(one.ground_truth), one.updated_at or ""))
    return kept[-1].result if kept else []


def _points(results: list[_Result]) -> list[tuple[str, _Result]]:
    """A plain <KeyPoint> has its name in a second result with the same id."""
    names = {result.id: result.value.labels for result in results if result.value.labels}
    points = [result for result in results if result.type in ("keypoint", "keypointlabels")]
    labels = [point.value.keypointlabels or names.get(point.id) for point in points]
    return [(label[0], point) for label, point in zip(labels, points, strict=True) if label]


def _declared_joints(file: Path, seen: list[str]) -> list[str]:
    """From the labelling configuration, if it lies beside the export."""
    for config in find_files(file.parent, {".xml"}, depth=0):
        if b"KeyPointLabels" in read_content(config):
            labels = read_xml(config).iterfind(".//KeyPointLabels/Label")
            joints = [label.get("alias") or label.get("value", "") for label in labels]
            if set(joints) & set(seen):
                return list(dict.fromkeys([*joints, *seen]))
    return []


def _instances(
    where: str,
    results: list[_Result],
    points: list[tuple[str, _Result]],
    size: tuple[int, int],
    skeleton: Skeleton,
) -> tuple[Instance, ...]:
    scale = np.array(size) / 100
    boxes = {r.id: _box(r.value, scale) for r in results if r.type.startswith("rectangle")}
    related = {
        a: b for r in results for a, b in [(r.from_id, r.to_id), (r.to_id, r.from_id)] if b in boxes
    }
    parents = {point.id: point.parentID for _, point in points}
    loose = [name for name, point in points if not (point.parentID or related.get(point.id))]
    poses: dict[str | None, Array] = defaultdict(lambda: np.full((len(skeleton.joints), 2), np.nan))
    heads = set(parents.values())
    for name, point in points:
        position = np.array([point.value.x, point.value.y]) * scale
        owner = point.parentID or related.get(point.id) or (point.id if point.id in heads else None)
        owner = parents.get(owner or "") or owner
        if owner is None and len(set(loose)) < len(loose):
            around = [
                k
                for k, box in boxes.items()
                if np.all((box[:2] <= position) & (position <= box[2:]))
            ]
            owner = around[0] if len(around) == 1 else None
        joint = skeleton.joints.index(name)
        if np.isfinite(poses[owner][joint]).any():
            raise UserError(
                f"{where} has {name!r} twice, and does not say whose each is. "
                "Nest each subject's keypoints under its rectangle."
            )
        poses[owner][joint] = position
    return tuple(Instance(pose, boxes.get(owner or "")) for owner, pose in poses.items())


def _box(value: _Value, scale: Array) -> Array:
    """A rectangle turns clockwise about its first corner."""
    width, height = np.array([value.width, value.height]) * scale
    turn = np.exp(1j * np.radians(value.rotation))
    corners = turn * np.array([0, width, 1j * height, width + 1j * height])
    origin = np.array([value.x, value.y]) * scale
    return bounds(origin + np.column_stack([corners.real, corners.imag]) - 0.5)


def _picture(where: str, task: _Task, locator: Locator, **fields: Any) -> Picture:
    texts = [unquote(value) for value in task.data.values() if isinstance(value, str)]
    names = [text.rpartition("?d=")[2].partition("?")[0] for text in texts]
    name = next((name for name in names if Path(name).suffix.lower() in SUFFIXES), None)
    if name is None:
        raise UserError(f"{where} names no image file in its `data`.")
    # An upload gets a prefix that the user's own copy lacks.
    ways = (name, Path(name).name, _UPLOAD_PREFIX.sub("", Path(name).name))
    return locator.picture(next((way for way in ways if locator.find(way)), name), **fields)
