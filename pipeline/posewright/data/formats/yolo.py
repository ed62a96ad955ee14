"""YOLO pose: a YAML file, and for each image a text file with a line per subject."""

import os
from pathlib import Path, PurePosixPath

import numpy as np
from ruamel.yaml import YAML

from posewright.data.boxes import around, centres
from posewright.data.dataset import Dataset, Instance, Picture
from posewright.data.formats import human
from posewright.data.formats.documents import Record, read_text, read_yaml
from posewright.data.formats.export import Export
from posewright.data.formats.locator import Locator
from posewright.data.images import find_files, read_header
from posewright.data.poses import Array, known
from posewright.data.skeleton import MAX_JOINTS, Skeleton
from posewright.errors import UserError

_SLACK = 0.01  # how far outside the image Ultralytics accepts a point
_MAX_SHARE = 2


class _Config(Record):
    path: str | None = None
    train: str | list[str] | None = None
    val: str | list[str] | None = None
    test: str | list[str] | None = None
    names: dict[str, str] | list[str] = ["person"]  # noqa: RUF012
    kpt_shape: tuple[int, int]
    flip_idx: list[int] | None = None
    kpt_names: dict[str, list[str]] | list[str] | None = None
    skeleton: list[tuple[int, int]] | None = None


def read(file: Path, root: Path) -> Dataset:
    config = read_yaml(file, _Config)
    count, width = config.kpt_shape
    if not (0 < count <= MAX_JOINTS and width in (2, 3)):
        raise UserError(f"{file}: kpt_shape must be up to {MAX_JOINTS} joints of 2 or 3 numbers.")
    kinds = _skeletons(file, config)
    skeleton = Skeleton.combined(file, list(kinds.values()))
    texts = {os.path.normcase(t.with_suffix("")): t for t in find_files(file.parent, {".txt"})}
    pictures = []
    for image in _images(file, config):
        instances, parts = [], image.relative_to(file.parent).with_suffix("").parts
        last = max((n for n, part in enumerate(parts[:-1]) if part == "images"), default=None)
        mirror = ["labels" if n == last else part for n, part in enumerate(parts)]
        places = (os.path.normcase(file.parent.joinpath(*way)) for way in (mirror, parts))
        text = next((texts[place] for place in places if place in texts), None)
        lines = _lines(text, count, width) if text else []
        try:
            size = np.array(read_header(image)[0])
        except UserError:
            lines = []  # the image is reported when its pixels are read
        for kind, box, points in lines:
            own = kinds.get(kind) or next(iter(kinds.values()))
            pose = skeleton.take(points * size, own)
            instances.append(Instance(pose, around(box[:2] * size, box[2:] * size)))
        pictures.append(Picture(image.relative_to(root).as_posix(), image, tuple(instances)))
    return Dataset("yolo", root, pictures, skeleton)


def _skeletons(file: Path, config: _Config) -> dict[str, Skeleton]:
    """By class."""
    count, flip = config.kpt_shape[0], config.flip_idx or []
    if flip and [flip[n] if 0 <= n < len(flip) else -1 for n in flip] != [*range(count)]:
        raise UserError(f"{file}: flip_idx must swap pairs among the {count} joints.")
    classes = config.names.values() if isinstance(config.names, dict) else config.names
    people = {name.lower() for name in classes} & {"person", "human", "people"}
    if people and not config.kpt_names and flip == human.COCO.flip_order:
        return {"0": human.COCO}
    names = config.kpt_names or [str(number) for number in range(count)]
    kinds = {}
    for kind, joints in (names if isinstance(names, dict) else {"0": names}).items():
        if len(joints) != count:
            raise UserError(f"{file}: kpt_names has {len(joints)} joints, but kpt_shape {count}.")
        links = [link for link in config.skeleton or [] if min(link) >= 0 and max(link) < count]
        edges = [(joints[a], joints[b]) for a, b in links]
        pairs = [(joints[a], joints[b]) for a, b in enumerate(flip) if a < b]
        kinds[kind] = Skeleton.named(file, joints, edges, pairs)
    return kinds


def _images(file: Path, config: _Config) -> list[Path]:
    """Those of all splits. `path` is often another machine's, so it counts only within the data."""
    here = file.parent
    images: list[Path] = []
    for split in (config.train, config.val, config.test):
        for entry in [split] if isinstance(split, str) else split or []:
            # Roboflow writes ../train/images for a folder beside the file.
            ways = [f"{config.path or '.'}/{entry}", entry]
            parts = [PurePosixPath(way.replace("\\", "/")).parts for way in ways]
            ends = (way[start:] for way in parts for start in range(len(way)))
            places = (here.joinpath(*end) for end in ends if not {"..", "/"} & set(end))
            place = next(filter(os.path.exists, places), None)
            if place and place.is_file():
                locator = Locator(place, here)
                listed = [
                    locator.find(line.strip())
                    for line in read_text(place).split("\n")
                    if line.strip()
                ]
                images += filter(None, listed)
            elif place:
                images += find_files(place)
            elif entry and split is config.train:
                raise UserError(
                    f"{file}: its folder holds no {entry}. Put the file beside the data."
                )
    return list(dict.fromkeys(images))


def _lines(file: Path, count: int, width: int) -> list[tuple[str, Array, Array]]:
    """The class, box and joints of each subject, as shares of the image's width and height."""
    subjects = []
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        where = f"{file}, line {number}"
        try:
            values = np.array(words, np.float64)
        except ValueError as error:
            raise UserError(f"{where}: {error}.") from None
        if len(values) != 5 + count * width:
            raise UserError(
                f"{where}: has {len(values)} numbers, but a class, a box and {count} joints "
                f"make {5 + count * width}."
            )
        joints = values[5:].reshape(count, width)
        there = joints[:, 2:] > 0 if width == 3 else (joints > 0).any(axis=1, keepdims=True)
        points = np.where(there, joints[:, :2], np.nan)
        if (np.abs(np.append(points, values[1:5])) > _MAX_SHARE).any():
            raise UserError(f"{where}: positions must be shares of the image's size, not pixels.")
        subjects.append((f"{values[0]:g}", values[1:5], points))
    return subjects


def write(export: Export, file: Path) -> None:
    """Images with a pseudo-label are in the folder `pseudo`, which is part of `train`."""
    splits, outside = set(), 0
    for page in export.pages:
        split = "pseudo" if page.pseudo else "val" if page.validation else "train"
        name = Path(export.place(page, file.parent, f"images/{split}"))
        size, lines = np.array([page.width, page.height]), []
        for label in page.labels:
            points = label.pose / size
            inside = (np.abs(points - 0.5) <= 0.5 + _SLACK).all(axis=1)
            outside += (known(points) & ~inside).sum()
            box: Array = (label.box / np.tile(size, 2)).clip(0, 1)
            joints = np.column_stack([np.where(inside[:, None], points, 0), 2 * inside])
            extent = box[2:] - box[:2]
            values = [0, *centres(box), *extent, *joints.ravel()]
            lines.append(" ".join(np.format_float_positional(v, 8, trim="-") for v in values))
        text = file.parent / "labels" / split / f"{name.stem}.txt"
        text.parent.mkdir(parents=True, exist_ok=True)
        text.write_text("\n".join(lines) + "\n", encoding="utf-8")
        splits.add(split)
    if outside:
        export.problems.append(f"{outside} joints lie outside their image, which YOLO cannot hold.")
    skeleton = export.skeleton
    train = [f"images/{split}" for split in ("train", "pseudo") if split in splits]
    config = {
        "train": train,
        "val": "images/val" if "val" in splits else train[0],
        "names": {0: "subject"},
        "kpt_shape": [len(skeleton.joints), 3],
        "kpt_names": {0: list(skeleton.joints)},
        "skeleton": [list(limb) for limb in skeleton.limbs],
    } | ({"flip_idx": skeleton.flip_order} if skeleton.pairs else {})
    YAML(typ="safe").dump(config, file)
