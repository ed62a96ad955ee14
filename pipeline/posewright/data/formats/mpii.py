"""MPII Human Pose, 1-based: the original `.mat`, and the JSON list that most pose code uses."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from posewright.data.boxes import around
from posewright.data.dataset import Dataset, Instance
from posewright.data.formats import human, matlab
from posewright.data.formats.documents import Record, read_json
from posewright.data.formats.locator import Locator
from posewright.data.poses import Array
from posewright.errors import UserError

_JOINTS = len(human.MPII.joints)
_HEAD_PER_DIAGONAL = 0.6  # as in MPII's own evaluation


class _Person(Record):
    image: str
    joints: list[tuple[float, float]] | None = None
    joints_vis: list[float] | None = None
    center: tuple[float, float] | None = None
    scale: float | None = None


def read_list(file: Path, root: Path) -> Dataset:
    people = defaultdict(list)
    for number, person in enumerate(read_json(file, list[_Person]), 1):
        pose = np.full((_JOINTS, 2), np.nan)
        if person.joints is not None:
            flags = [1.0] * _JOINTS if person.joints_vis is None else person.joints_vis
            if {len(person.joints), len(flags)} != {_JOINTS}:
                raise UserError(
                    f"{file}: entry {number}, of {person.image}, has {len(person.joints)} joints "
                    f"and {len(flags)} flags, but MPII has {_JOINTS}."
                )
            pose = np.array(person.joints) - 1
            pose[(np.array(flags) == 0) | (pose < 0).all(axis=1)] = np.nan
        people[person.image].append(Instance(pose, _box(person.center, person.scale)))
    locator = Locator(file, root)
    pictures = [locator.picture(name, instances=tuple(found)) for name, found in people.items()]
    return Dataset("mpii", root, pictures, human.MPII)


def read_release(file: Path, root: Path) -> Dataset:
    release = matlab.read_variable(file, "RELEASE", squeeze_me=True, struct_as_record=False)
    locator, pictures = Locator(file, root), []
    try:
        activities = _each(release, "act")
        for number, entry in enumerate(_each(release, "annolist")):
            activity = _number(activities[number], "act_id") if activities else None
            tag = f"{activity:.0f}" if activity is not None and activity > 0 else None
            video = _number(entry, "vididx")
            pictures.append(
                locator.picture(
                    str(entry.image.name),
                    instances=tuple(filter(None, map(_rectangle, _each(entry, "annorect")))),
                    action=tag,
                    action_by=tag and "MPII's activity id",
                    video=None if video is None else f"MPII video {video:.0f}",
                    frame=int(_number(entry, "frame_sec") or 0),
                )
            )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{file}: its RELEASE is not laid out as MPII's is ({error}).") from error
    return Dataset("mpii", root, pictures, human.MPII)


def _rectangle(person: Any) -> Instance | None:
    pose = np.full((_JOINTS, 2), np.nan)
    for points in _each(person, "annopoints"):
        for point in _each(points, "point"):  # an occluded one has its position all the same
            pose[int(point.id)] = float(point.x) - 1, float(point.y) - 1
    centre = next(((float(at.x), float(at.y)) for at in _each(person, "objpos")), None)
    box = _box(centre, _number(person, "scale"))
    corners = np.array([_number(person, name) for name in ("x1", "y1", "x2", "y2")], float)
    diagonal = corners[2:] - corners[:2]
    head = _HEAD_PER_DIAGONAL * float(np.linalg.norm(diagonal))
    return Instance(pose, box, head) if box is not None or np.isfinite(pose).any() else None


def _box(centre: tuple[float, float] | None, scale: float | None) -> Array | None:
    """`scale` is the height over 200 pixels. The usual shift and margin keep the feet."""
    if centre is None or scale is None or centre == (-1, -1):
        return None
    return around(np.array(centre) - 0.5 + (0, 15 * scale), np.array(1.25 * 200 * scale))


def _each(struct: Any, field: str) -> list[Any]:
    """MATLAB makes no difference between one thing and a list of one."""
    return list(np.ravel(getattr(struct, field, [])))


def _number(struct: Any, field: str) -> float | None:
    return next(map(float, _each(struct, field)), None)
