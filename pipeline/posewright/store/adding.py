"""Bringing a dataset into the data folder."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.boxes import overlap
from posewright.data.dataset import Dataset, Instance, Picture
from posewright.data.guard import leaks
from posewright.data.images import ImageStore, decode_image
from posewright.data.poses import BOX
from posewright.data.roles import ROLES, Role
from posewright.data.skeleton import Skeleton
from posewright.data.splits import VALIDATION_SHARE, sample_id
from posewright.errors import UserError
from posewright.params import GuardParams
from posewright.progress import progress
from posewright.store.files import hash_value, replacing
from posewright.store.guarding import Thumbnails, guarded
from posewright.store.layout import IMAGES
from posewright.store.sources import ENTRY, KEY, TAG, TRUTH, Sources, sweep

_SAME_SUBJECT = 0.5  # overlap of two boxes


@dataclass(frozen=True)
class Added:
    added: int
    """Samples that did not have this role before."""
    present: int
    """Samples that had. They take the new pose and tag."""
    leaks: list[tuple[str, str]]
    """(test or validation image, what gives it away). The second stays out of training."""
    reasons: list[str]
    """Why, for each leak."""
    problems: list[str]


def add_dataset(
    data: Path, cache: Path, dataset: Dataset, role: Role, guard: GuardParams, origin: str = ""
) -> Added:
    """Copy in all of `dataset` or nothing. `origin` names the file or folder that it is from."""
    _check_role(dataset, role)
    old, thumbnails = Sources.read(data), Thumbnails(ImageStore(data / IMAGES), cache)
    try:
        rows, problems = _scan(dataset, role, thumbnails)
        key = hash_value(dataset.skeleton.model_dump())[:12] if dataset.skeleton else ""
        rows = rows.assign(origin=_text(origin), skeleton=key, validation=False)
        skeletons = old.skeletons | ({key: dataset.skeleton} if dataset.skeleton else {})
        merged = Sources(_merge(old.entries, rows), old.copies, skeletons)
        if role == "labelled" and dataset.skeleton:
            problems += _joins(dataset.skeleton, merged)
        new = guarded(merged, old.entries, thumbnails, guard)
        sealed = rows["x"].notna() & (role not in ("labelled", "background"))
        sealed |= rows["action"].notna() & (role in ("test", "unlabelled"))
        new.write(data, rows[sealed][TRUTH])
    finally:
        sweep(data / IMAGES, Sources.read(data).entries["image"].tolist())

    found = leaks(new.entries, new.copies, guard)
    found = found[found["image"].isin(rows["image"]) | found["original_image"].isin(rows["image"])]
    count = (len(table.drop_duplicates(["sample", "role"])) for table in (new.entries, old.entries))
    added = max(0, next(count) - next(count))
    if role == "labelled":
        problems += _validation_notes(new.entries, guard)
    pairs = list(zip(found["original"], found["source"], strict=True))
    return Added(
        added, len(rows) - added, pairs, found["reason"].tolist(), dataset.problems + problems
    )


def _check_role(dataset: Dataset, role: Role) -> None:
    if role not in ROLES:
        raise UserError(f"Data is added as one of {', '.join(ROLES)}, not {role!r}.")
    if role == "labelled" and dataset.skeleton is None:
        raise UserError(
            f"{dataset.root}: has no poses in a format that Posewright reads, so it cannot be "
            "labelled. Name the annotations' file, or add the images as weak or unlabelled."
        )
    if role == "weak" and not any(picture.action for picture in dataset.pictures):
        raise UserError(
            f"{dataset.root}: has no action tags, so it cannot be weak. Give --actions, sort the "
            "images into a folder per action, or add them as unlabelled."
        )


def _scan(dataset: Dataset, role: Role, thumbnails: Thumbnails) -> tuple[pd.DataFrame, list[str]]:
    """Store each usable picture. A row for each subject, and a sentence for each problem."""
    rows, problems = [], []
    firsts: dict[str, Picture] = {}
    needs_pose = role in ("labelled", "test") and dataset.skeleton is not None
    for picture in progress(dataset.pictures, "reading images"):
        subjects = [one for one in picture.instances if not one.crowd and role != "background"]
        if needs_pose:
            subjects = [subject for subject in subjects if subject.labelled_joints]
        try:
            if needs_pose and not subjects:
                raise UserError(f"{picture}: has no labelled joint.")
            content = picture.content()
            image = hashlib.sha256(content).hexdigest()
            if image in firsts:
                raise UserError(f"{picture}: the same file as {firsts[image].name}.")
            pixels = decode_image(content, picture)
        except UserError as problem:
            problems.append(f"{problem} It was left out.")
            continue
        firsts[image] = picture
        if not (thumbnails.images / image).exists():
            with replacing(thumbnails.images / image) as partial:
                partial.write_bytes(content)
        thumbnails.keep(image, pixels)
        if untagged := role == "weak" and not picture.action:
            problems.append(f"{picture}: has no action tag, so it was added as unlabelled.")
        shared = {
            "role": "unlabelled" if untagged else role,
            "image": image,
            "source": _text(f"{dataset.root.name}/{picture.name}"),
            "video": picture.video and _text(picture.video),
            "frame": picture.frame,
            "width": pixels.shape[1],
            "height": pixels.shape[0],
            "action": picture.action and _text(picture.action),
            "action_by": picture.action_by and _text(picture.action_by),
        }
        rows += [shared | own for own in _subjects(image, pixels.shape, subjects or [Instance()])]
    if not rows:
        raise UserError(
            f"{dataset.root}: has no usable image. {problems[0].removesuffix(' It was left out.')}"
        )
    if needs_pose and (empty := sum(not one.labelled_joints for one in dataset.instances)):
        problems.append(f"{empty} annotations have no labelled joint. They were left out.")
    if role == "test" and not (needs_pose or any(row["action"] for row in rows)):
        problems.append(f"{dataset.root}: has no poses or tags to score, and is only held out.")
    return pd.DataFrame(rows).astype(dict.fromkeys([*TAG, "video"], "str")), problems


def _subjects(
    image: str, shape: tuple[int, ...], subjects: list[Instance]
) -> list[dict[str, object]]:
    """Either all have their boxes, or all are left to be found."""
    boxes = [tuple(subject.box.tolist()) for subject in subjects if subject.box is not None]
    boxed = len(boxes) == len(subjects)
    whole = (0.0, 0.0, float(shape[1]), float(shape[0]))
    rows: list[dict[str, object]] = []
    seen: Counter[tuple[float, ...]] = Counter()
    for subject, box in zip(subjects, boxes if boxed else [whole] * len(subjects), strict=True):
        x, y = (
            subject.pose.T if subject.pose is not None and subject.labelled_joints else (None, None)
        )
        own = {"sample": sample_id(image, box, seen[box]), "boxed": boxed, "x": x, "y": y}
        rows.append(own | dict(zip(BOX, map(float, box), strict=True)))
        seen[box] += 1
    return rows


def _merge(old: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """New rows replace those of their image, role and skeleton that annotate the same subjects."""
    new = rows[ENTRY].copy()
    new.loc[new["role"] != "labelled", ["x", "y"]] = None
    new.loc[~new["role"].isin(["labelled", "weak"]), TAG] = None
    entries = new
    if len(old):
        pairs = old.reset_index().merge(new, on=["image", "role"], suffixes=("", " new"))
        boxes = (pairs[[side + end for side in BOX]].to_numpy(float) for end in ("", " new"))
        # An image without boxes says nothing against boxes, unless it brings poses in their place.
        posed, alike = (
            pairs["role"].isin(["labelled", "test"]),
            pairs["boxed"] == pairs["boxed new"],
        )
        subject = np.where(alike, overlap(*boxes) > _SAME_SUBJECT, posed).astype(bool)
        same = (pairs["skeleton"] == pairs["skeleton new"]) & subject
        same |= (pairs["origin"] == pairs["origin new"]) & (alike | posed)
        entries = pd.concat([old, new], ignore_index=True)
        # The last tag that is not missing.
        entries[TAG] = entries.groupby(["image", "role"])[TAG].transform("last")
        entries = entries.drop(index=pairs["index"][same].unique())
    return entries.drop_duplicates(KEY, keep="last").sort_values(KEY, ignore_index=True)


def _joins(skeleton: Skeleton, merged: Sources) -> list[str]:
    used = set(merged.entries["skeleton"][merged.entries["role"] == "labelled"])
    others = [own for key, own in merged.skeletons.items() if key in used and own != skeleton]
    union = Skeleton.combined("With the labelled data in the project", [*others, skeleton])
    shared = sum(any(own.find([joint]) != [None] for own in others) for joint in skeleton.joints)
    note = (
        f"{shared} of these {len(skeleton.joints)} joints are in the project's other labels. "
        f"Together they have {len(union.joints)}."
    )
    return [note] if others and len(union.joints) != shared else []


def _validation_notes(entries: pd.DataFrame, guard: GuardParams) -> list[str]:
    labelled = entries[entries["role"] == "labelled"]
    held = labelled["video"][labelled["validation"]].dropna()
    if guard.videos and held.isin(labelled["video"][~labelled["validation"]]).any():
        return ["Most labels are from one video, so its last frames validate. Add another video."]
    if guard.videos and len(held) > 2 * VALIDATION_SHARE * len(labelled):
        return [f"{len(held)} of {len(labelled)} labels validate, since a video stays on one side."]
    return []


def _text(name: str) -> str:
    """A file's name can hold bytes that Parquet cannot."""
    return name.encode(errors="replace").decode()
