"""Poses as a table with one row per joint: what `predict` writes, and `evaluate` and `add` read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.dataset import Dataset, Instance
from posewright.data.formats.delimited import as_text, from_text, numbers, read_table, refuse
from posewright.data.formats.locator import Locator
from posewright.data.joint_names import joint_key
from posewright.data.names import NameIndex
from posewright.data.poses import Array, Poses, positions_by
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError


@dataclass(frozen=True)
class Predicted:
    """The subjects that a file gives for some pictures, each picture's main subject first."""

    picture: Array
    """(subjects,) positions in the dataset, in order."""
    poses: Poses
    score: Array
    """(subjects,) the mean confidence, or 1."""
    unknown: list[str]
    """The file's joints that the dataset does not have."""


def predictions_table(
    names: Sequence[str], frames: Array, instances: Array, values: Array, skeleton: Skeleton
) -> pd.DataFrame:
    """From each pose's file, frame and instance, and its (joints, 3) x, y and confidence."""
    images, joints = pd.Series([as_text(name, "./") for name in names]), len(skeleton.joints)
    return pd.DataFrame(
        {
            "image": np.repeat(images.to_numpy(), joints),
            "frame": np.repeat(frames, joints),
            "instance": np.repeat(instances, joints),
            "joint": np.tile([as_text(joint) for joint in skeleton.joints], len(names)),
            "x": values[..., 0].ravel().round(3),
            "y": values[..., 1].ravel().round(3),
            "confidence": values[..., 2].ravel().round(4),
        }
    )


def read(file: Path, root: Path) -> Dataset:
    """The table as labels, with its joints in the order in which they first stand."""
    table = _read(file)
    spellings = pd.Series(table["joint"].unique())
    keys = spellings.map(joint_key)
    # Two spellings are two joints only where one subject has both.
    subjects = table.assign(key=table["joint"].map(dict(zip(spellings, keys, strict=True))))
    clash = subjects.groupby(["image", "instance", "key"])["joint"].nunique().max() > 1
    skeleton = Skeleton.named(file, spellings if clash else spellings[~keys.duplicated()])
    locator = Locator(file, root)
    named = {name: locator.picture(name) for name in table["image"].unique()}
    pictures = {picture.name: picture for picture in named.values()}
    position = {name: number for number, name in enumerate(pictures)}
    found = _subjects(file, table, {k: position[p.name] for k, p in named.items()}, skeleton)
    groups = positions_by(found.picture)
    return Dataset(
        "csv",
        root,
        [
            replace(
                picture,
                instances=tuple(
                    Instance(pose) for pose in found.poses[groups[n]] if np.isfinite(pose).any()
                ),
            )
            for n, picture in enumerate(pictures.values())
        ],
        skeleton,
    )


def read_predictions(path: Path, truth: Dataset, skeleton: Skeleton) -> Predicted:
    """The table as predictions for the pictures of `truth`."""
    table = _read(path)
    index = NameIndex([picture.name for picture in truth.pictures])
    first = table["image"].drop_duplicates()
    found = {name: index.find(name, f"{path}, line {line}") for line, name in first.items()}
    refuse(path, first[first.map(found).isna()], f"is not an image of {truth.root}")
    return _subjects(path, table, found, skeleton)


def _read(path: Path) -> pd.DataFrame:
    table = read_table(path, ["image", "joint", "x", "y"], ["frame", "instance", "confidence"])
    if table.empty:
        raise UserError(f"{path}: has a header but no poses.")
    for column in ("image", "joint"):
        refuse(
            path,
            table[column][table[column] == ""],
            f"is no name of a{'n' * (column == 'image')} {column}",
        )
    values = {
        name: numbers(path, table[name]) if name in table else np.nan
        for name in ("x", "y", "frame", "instance", "confidence")
    }
    table = table.assign(**values).fillna({"instance": 0, "frame": 0})
    refuse(
        path, table["image"][table["frame"] != 0], "has frames, but poses in videos are not read"
    )
    return table.assign(
        joint=table["joint"].map({j: from_text(j) for j in table["joint"].unique()})
    )


def _subjects(
    path: Path, table: pd.DataFrame, pictures: Mapping[str, int | None], skeleton: Skeleton
) -> Predicted:
    """A joint without a row, or without a number, is NaN."""
    places = {joint: skeleton.find([joint])[0] for joint in table["joint"].unique()}
    table = table.assign(picture=table["image"].map(pictures), column=table["joint"].map(places))
    if table["column"].isna().all():
        refuse(path, table["joint"], f"is none of the joints {', '.join(skeleton.joints)}")
    subjects = table.groupby(["picture", "instance"])
    score = subjects["confidence"].mean().fillna(1)
    table = table.assign(subject=subjects.ngroup()).dropna(subset="column")
    twice = table[table.duplicated(["subject", "column"])]
    refuse(path, twice["image"] + " " + twice["joint"], "stands twice")
    poses = np.full((len(score), len(skeleton.joints), 2), np.nan)
    poses[table["subject"], table["column"].to_numpy(int)] = table[["x", "y"]]
    unknown = [joint for joint, place in places.items() if place is None]
    return Predicted(
        score.index.get_level_values(0).to_numpy(int), poses, score.to_numpy(), unknown
    )
