"""CVAT's XML, for images and for video: each `<skeleton>` is a subject."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

import numpy as np

from posewright.data.dataset import Dataset, Instance
from posewright.data.formats.documents import read_xml
from posewright.data.formats.locator import Locator
from posewright.data.poses import Array
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError

_Shape = tuple[Element, dict[str, Element]]
"""A skeleton's element or its track's, and its points by joint name."""


def read(file: Path, root: Path) -> Dataset:
    document = read_xml(file)
    images = document.findall("image")
    in_images = [[_shape(file, s) for s in image.findall("skeleton")] for image in images]
    in_frames: dict[tuple[str, int], list[_Shape]] = defaultdict(list)
    boxes: dict[tuple[str, int], list[tuple[Element, Element]]] = defaultdict(list)
    try:
        for track in document.findall("track"):
            task = track.get("task_id", "")
            for frame, shape in _tracked(file, track):
                in_frames[task, frame].append(shape)
            for box in filter(_inside, track.findall("box")):
                boxes[task, int(box.attrib["frame"])].append((track, box))
        skeleton = _skeleton(file, document, [*in_images, *in_frames.values()])
        locator, pictures = Locator(file, root), []
        for image, shapes in zip(images, in_images, strict=True):
            beside = [(box, box) for box in image.findall("box")]
            pictures.append(
                locator.picture(
                    image.attrib["name"],
                    instances=tuple(_instance(shape, beside, skeleton) for shape in shapes),
                    size=(int(image.get("width", 0)), int(image.get("height", 0))),
                    video=_video(document, image.get("task_id", "")),
                    frame=int(image.get("id", 0))
                    * bool(_video(document, image.get("task_id", ""))),
                )
            )
        for (task, frame), shapes in sorted(in_frames.items()):
            instances = tuple(_instance(shape, boxes[task, frame], skeleton) for shape in shapes)
            video = _video(document, task) or f"{root.name} {task}".strip()
            pictures.append(
                locator.picture(f"frame_{frame:06}", instances=instances, video=video, frame=frame)
            )
    except KeyError as error:
        raise UserError(f"{file}: an element lacks its attribute {error}.") from None
    except ValueError as error:
        raise UserError(f"{file}: holds a malformed number or point ({error}).") from None
    return Dataset("cvat", root, pictures, skeleton)


def _shape(file: Path, skeleton: Element) -> _Shape:
    points = skeleton.findall("points")
    by_name = {point.get("label", "").strip(): point for point in points}
    if len(by_name) < len(points):
        raise UserError(f"{file}: a skeleton {skeleton.get('label')} has one of its points twice.")
    return skeleton, by_name


def _tracked(file: Path, track: Element) -> Iterator[tuple[int, _Shape]]:
    """Older versions give each joint a track of its own, within the skeleton's."""
    nested: dict[str, dict[str, Element]] = defaultdict(dict)
    for joint in track.findall("track"):
        for point in joint.findall("points"):
            nested[point.attrib["frame"]][joint.attrib["label"].strip()] = point
    for skeleton in filter(_inside, track.findall("skeleton")):
        points = _shape(file, skeleton)[1] | nested[skeleton.attrib["frame"]]
        if any(map(_inside, points.values())):
            yield int(skeleton.attrib["frame"]), (track, points)


def _skeleton(file: Path, document: Element, shapes: list[list[_Shape]]) -> Skeleton:
    """Of the kinds in use, with their joints in the declared order."""
    used: dict[str, dict[str, None]] = defaultdict(dict)
    for owner, points in (shape for group in shapes for shape in group):
        used[owner.get("label", "")] |= dict.fromkeys(points)
    labels = [
        {child.tag: (child.text or "").strip() for child in label}
        for label in document.iterfind("meta//labels/label")
    ]
    kinds = []
    for kind, seen in used.items():
        declared = [label.get("name", "") for label in labels if label.get("parent") == kind]
        drawing = next((one.get("svg", "") for one in labels if one.get("name") == kind), "")
        parts = [dict(re.findall(r'\sdata-([\w-]+)="([^"]*)"', tag)) for tag in drawing.split("<")]
        nodes = {part.get("node-id"): part.get("label-name", "") for part in parts}
        edges = [
            (nodes.get(part["node-from"], ""), nodes.get(part.get("node-to"), ""))
            for part in parts
            if "node-from" in part
        ]
        kinds.append(Skeleton.named(file, dict.fromkeys([*declared, *seen]), edges))
    if not kinds:
        raise UserError(f"{file}: has no <skeleton>. Label the poses with CVAT's skeleton tool.")
    return Skeleton.combined(file, kinds)


def _instance(shape: _Shape, boxes: list[tuple[Element, Element]], skeleton: Skeleton) -> Instance:
    """A box is the skeleton's if the two are in one group."""
    owner, points = shape
    pose = np.full((len(skeleton.joints), 2), np.nan)
    for place, point in zip(skeleton.find(list(points)), points.values(), strict=True):
        if _inside(point):
            x, y = point.attrib["points"].split(",")
            pose[place] = float(x), float(y)
    group = owner.get("group_id", "0")
    own = [box for holder, box in boxes if group != "0" and holder.get("group_id") == group]
    return Instance(pose, _corners(own[0]) if len(own) == 1 else None)


def _corners(box: Element) -> Array:
    return np.array([float(box.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr")])


def _inside(element: Element) -> bool:
    return element.get("outside", "0").strip().lower() in ("0", "false")


def _video(document: Element, task_id: str) -> str | None:
    meta = document.find("meta")
    tasks = [] if meta is None else [*meta.iter("task"), *meta.iter("job")]
    for task in tasks:
        if task_id in ("", task.findtext("id")) and task.findtext("mode") == "interpolation":
            source = task.findtext("source") or document.findtext("meta/source")
            return PurePosixPath(source).stem if source else task.findtext("name") or "video"
    return None
