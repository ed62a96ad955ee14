"""COCO keypoints: one JSON file with images, categories and annotations."""

import json
from pathlib import Path

import numpy as np

from posewright.data.boxes import areas
from posewright.data.dataset import Dataset, Instance
from posewright.data.formats.documents import Record, read_json
from posewright.data.formats.export import Export
from posewright.data.formats.locator import Locator
from posewright.data.poses import known
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError


class _Image(Record):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None
    video_id: str | None = None
    vid_id: str | None = None  # PoseTrack's spelling
    frame_id: int = 0


class _Category(Record):
    id: str
    name: str = ""
    keypoints: list[str] | None = None
    skeleton: list[tuple[int, int]] | None = None


class _Annotation(Record):
    id: str | None = None
    image_id: str
    category_id: str | None = None
    keypoints: list[float | None] | None = None
    bbox: list[float] | None = None
    area: float | None = None
    iscrowd: bool | None = None


class _File(Record):
    images: list[_Image]
    annotations: list[_Annotation] = []  # noqa: RUF012
    categories: list[_Category] = []  # noqa: RUF012


def read(file: Path, root: Path) -> Dataset:
    content = read_json(file, _File)
    categories = {category.id: category for category in content.categories}
    own = {c.id: _skeleton(file, c) for c in content.categories if c.keypoints}
    used = {annotation.category_id for annotation in content.annotations}
    kinds = [kind for key, kind in own.items() if key in used] or list(own.values())
    skeleton = Skeleton.combined(file, kinds) if kinds else None
    found: dict[str, list[Instance]] = {image.id: [] for image in content.images}
    if len(found) < len(content.images):
        raise UserError(f"{file}: two images have the same id.")
    others = 0
    for number, annotation in enumerate(content.annotations, 1):
        where = f"{file}: annotation {annotation.id or f'number {number}'}"
        key = annotation.category_id or next(iter(own), "")
        if annotation.image_id not in found:
            raise UserError(f"{where} is of image {annotation.image_id}, which is not listed.")
        if key not in own and any(annotation.keypoints or ()):
            raise UserError(f"{where} has keypoints, but its category {key} names none.")
        if skeleton and key not in own:
            others += 1
            continue
        pose = None
        if skeleton:
            points = _points(where, annotation, categories[key])
            pose = skeleton.take(points, own[key])
        if annotation.bbox and len(annotation.bbox) != 4:
            raise UserError(f"{where} has a bbox of {len(annotation.bbox)} numbers, not 4.")
        box = (
            np.reshape(annotation.bbox, (2, 2)).cumsum(axis=0).ravel() if annotation.bbox else None
        )
        area = np.nan if annotation.area is None else annotation.area
        found[annotation.image_id].append(
            Instance(pose, box, area=area, crowd=bool(annotation.iscrowd))
        )
    locator = Locator(file, root)
    pictures = [
        locator.picture(
            image.file_name,
            instances=tuple(found[image.id]),
            size=(round(image.width or 0), round(image.height or 0)),
            video=(own_id := image.video_id or image.vid_id) and f"{root.name} video {own_id}",
            frame=image.frame_id,
        )
        for image in content.images
    ]
    problems = [f"{file}: passed over {others} annotations of categories without keypoints."]
    return Dataset("coco", root, pictures, skeleton, problems=problems * bool(others))


def _skeleton(file: Path, category: _Category) -> Skeleton:
    joints, links = category.keypoints or [], np.array(category.skeleton or [], int).reshape(-1, 2)
    links -= links.all()  # they count from 1, but some tools count from 0
    # CrowdPose, for one, has the edges of another skeleton.
    valid = ((links >= 0) & (links < len(joints))).all()
    edges = [(joints[a], joints[b]) for a, b in links] if valid else []
    return Skeleton.named(f'{file}, category "{category.name}"', joints, edges)


def _points(where: str, annotation: _Annotation, category: _Category) -> np.ndarray:
    count = len(category.keypoints or [])
    values = np.array(annotation.keypoints or [0] * 3 * count, np.float64)
    if len(values) != 3 * count:
        raise UserError(
            f'{where} has {len(values) / 3:g} keypoints, but category "{category.name}" '
            f"names {count}."
        )
    triples = values.reshape(count, 3)
    return np.where(triples[:, 2:] > 0, triples[:, :2], np.nan)


def write(export: Export, file: Path) -> None:
    """Each annotation's `posewright` says where it came from. The images go beside `file`."""
    skeleton, images = export.skeleton, []
    annotations: list[dict[str, object]] = []
    for number, page in enumerate(export.pages, 1):
        name = export.place(page, file.parent, f"{file.stem}-images")
        images.append({"id": number, "file_name": name, "width": page.width, "height": page.height})
        for label in page.labels:
            flags = 2 * known(label.pose)
            points = zip(np.nan_to_num(label.pose).round(4).tolist(), flags.tolist(), strict=True)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": 1,
                    "keypoints": [value for point, flag in points for value in (*point, flag)],
                    "num_keypoints": int(known(label.pose).sum()),
                    "bbox": np.append(label.box[:2], label.box[2:] - label.box[:2]).tolist(),
                    "area": float(areas(label.box)),
                    "iscrowd": 0,
                    "posewright": label.provenance,
                }
            )
    category = {"id": 1, "name": "subject", "keypoints": skeleton.joints}
    content = {
        "info": {"description": "Labels and pseudo-labels from Posewright"},
        "images": images,
        "annotations": annotations,
        "categories": [category | {"skeleton": [[a + 1, b + 1] for a, b in skeleton.limbs]}],
    }
    file.write_text(json.dumps(content, allow_nan=False), encoding="utf-8")
