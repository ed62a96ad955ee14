"""Poses as a table with one row per joint: what `predict` writes, and `evaluate` and `add` read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from posewright.data.dataset import Dataset, Instance
from posewright.data.formats.delimited import as_text, from_text, numbers, read_table, refuse
from posewright.data.formats.locator import Locator
from posewright.data.joint_names import joint_key
from posewright.data.names import NameIndex
from posewright.data.poses import Array, Poses, positions_by
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("image", "frame", "instance", "joint", "x", "y", "confidence")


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


def predictions_rows(
    names: Sequence[str], frames: Array, instances: Array, values: Array, skeleton: Skeleton
) -> Iterator[tuple[object, ...]]:
    """`COLUMNS`, from each pose's file, frame and instance, and its (joints, 3) values."""
    joints = [as_text(joint) for joint in skeleton.joints]
    for name, frame, instance, pose in zip(names, frames, instances, values, strict=True):
        subject = as_text(name, "./"), int(frame), int(instance)
        cells = np.column_stack([pose[:, :2].round(3), pose[:, 2].round(4)]).astype(object)
        cells[np.isnan(pose)] = "NaN"
        yield from ((*subject, joint, *own) for joint, own in zip(joints, cells, strict=True))


def read(file: Path, root: Path) -> Dataset:
    """The table as labels, with its joints in the order in which they first stand."""
    import pandas as pd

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
