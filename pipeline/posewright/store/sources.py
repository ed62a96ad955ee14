"""The data folder: images named by their hash, the entries, the sealed truth, and the copies.

Each pose is stored as it was given, in the joints of its own skeleton. The project's skeleton
is made from those, so it grows and shrinks with the data.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from posewright.data.guard import COPY, leaks, without_leaks
from posewright.data.poses import BOX, poses_of, with_poses
from posewright.data.skeleton import Skeleton
from posewright.data.splits import one_role_each
from posewright.errors import UserError
from posewright.params import GuardParams, SkeletonParams
from posewright.store.files import replacing
from posewright.store.layout import COPIES, ENTRIES, SEALED

_VERSION = 2
KEY = ["sample", "role", "skeleton"]
TAG = ["action", "action_by"]
ENTRY = [
    *KEY,
    *("image", "source", "origin", "video", "frame", "width", "height", *BOX, "boxed"),
    *(*TAG, "validation", "x", "y"),
]
TRUTH = [*KEY, "image", "boxed", "action", "x", "y"]


@dataclass(frozen=True)
class Sources:
    """All but the sealed truth."""

    entries: pd.DataFrame
    """One row for each sample, in each role and with each skeleton that it was added with."""
    copies: pd.DataFrame
    skeletons: dict[str, Skeleton]
    """By the id that the rows have, in the order in which they were added."""

    @classmethod
    def read(cls, data: Path) -> Self:
        entries, skeletons = _read(data / ENTRIES, ENTRY)
        return cls(entries, _read(data / COPIES, COPY)[0], skeletons)

    @classmethod
    def start(cls, data: Path) -> None:
        """Make a data folder that has no image yet."""
        cls.read(data).write(data, pd.DataFrame(columns=TRUTH))

    def beside(self, frames: Sources) -> Self:
        """With the entries of the frames that were taken from holds."""
        parts = [part for part in (self.entries, frames.entries) if len(part)] or [self.entries]
        entries = pd.concat(parts).drop_duplicates(KEY, keep="last").reset_index(drop=True)
        return replace(self, entries=entries)

    def write(self, data: Path, truth: pd.DataFrame) -> None:
        """The entries are written last, in one rename. Rows of `truth` without one are dropped."""
        stored, earlier = _read(data / SEALED, TRUTH)
        # Until that rename, the other two files also hold what the old entries need.
        both = pd.concat([part for part in (stored, truth) if len(part)] or [stored])
        both = both.drop_duplicates(KEY, keep="last")
        _write(data / SEALED, both, earlier | self.skeletons)
        _write(data / COPIES, self.copies, {})
        _write(data / ENTRIES, self.entries, self.skeletons)
        sealed = both[_keys(both).isin(_keys(self.entries))]
        _write(data / SEALED, sealed.sort_values(KEY), self.skeletons)
        present = self.copies[COPY].isin(set(self.entries["image"])).all(axis=1)
        _write(data / COPIES, self.copies[present], {})

    def skeleton(self, declared: SkeletonParams) -> Skeleton:
        """The project's: every joint that some labelled set has, unless it declares others."""
        used = set(self.entries["skeleton"][self.entries["role"] == "labelled"])
        own = [skeleton for key, skeleton in self.skeletons.items() if key in used]
        if not own:
            return Skeleton(joints=())
        return Skeleton.combined("The labelled data", own).declared(declared)

    def samples(self, skeleton: Skeleton, guard: GuardParams) -> tuple[pd.DataFrame, pd.DataFrame]:
        """One row per sample, with its pose in `skeleton`; and what the guard holds back."""
        held_back = leaks(self.entries, self.copies, guard)
        entries = without_leaks(self.entries, held_back)
        poses = _in_skeleton(entries[entries["role"] == "labelled"], self.skeletons, skeleton)
        samples = one_role_each(entries).drop(columns=["skeleton", "x", "y"])
        samples = samples.merge(poses[["sample", "x", "y"]], how="left", on="sample")
        usable = (samples["role"] != "labelled") | samples["x"].notna()
        return samples[usable].reset_index(drop=True), held_back


def read_sealed(path: Path, entries: Path, skeleton: Skeleton) -> pd.DataFrame:
    """The true poses of samples that are not labelled ones. For reports, and nothing else."""
    rows, skeletons = _read(path, TRUTH)
    rows = rows[_keys(rows).isin(_keys(_read(entries, ENTRY)[0]))]  # a killed `add` leaves others
    tested = rows["image"].isin(rows["image"][rows["role"] == "test"])
    return _in_skeleton(rows[(rows["role"] == "test") | ~tested], skeletons, skeleton)


def read_sealed_tags(path: Path) -> pd.Series[str]:
    """The tags that test and unlabelled images came with, by image. For reports alone."""
    rows = _read(path, TRUTH)[0].dropna(subset="action")
    return rows.drop_duplicates("image").set_index("image")["action"]


def sweep(folder: Path, images: Collection[str]) -> None:
    """Delete the files in `folder` other than these images'."""
    wanted = set(images)
    for file in folder.glob("*"):
        if file.name not in wanted:
            file.unlink()


def _in_skeleton(
    rows: pd.DataFrame, skeletons: dict[str, Skeleton], skeleton: Skeleton
) -> pd.DataFrame:
    """One row per sample that has any of the joints. A later set's joint replaces an earlier's."""
    samples = rows.drop_duplicates("sample", ignore_index=True)
    poses = np.full((len(samples), len(skeleton.joints), 2), np.nan)
    for key, own in skeletons.items():
        part = rows[rows["skeleton"] == key]
        places = pd.Index(samples["sample"]).get_indexer(pd.Index(part["sample"]))
        taken = skeleton.take(poses_of(part, len(own.joints)), own)
        poses[places] = np.where(np.isnan(taken), poses[places], taken)
    posed = np.flatnonzero(np.isfinite(poses).any(axis=(1, 2)))
    return with_poses(samples.iloc[posed].reset_index(drop=True), poses[posed])


def _keys(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[KEY].astype(str))


def _read(path: Path, columns: list[str]) -> tuple[pd.DataFrame, dict[str, Skeleton]]:
    if not path.exists():
        return pd.DataFrame(columns=columns), {}
    try:
        table = pd.read_parquet(path)
    except ValueError as error:
        raise UserError(f"{path}: damaged. `dvc checkout --force` restores it.") from error
    if (version := table.attrs.pop("version", _VERSION)) != _VERSION:
        raise UserError(f"{path}: has format {version}, but this Posewright reads {_VERSION}.")
    skeletons = table.attrs.pop("skeletons", {})
    return table, {key: Skeleton.model_validate(value) for key, value in skeletons.items()}


def _write(path: Path, table: pd.DataFrame, skeletons: dict[str, Skeleton]) -> None:
    used = set(table.get("skeleton", ()))
    table = table.copy(deep=False) if len(table) else pd.DataFrame(columns=table.columns)
    table.attrs = {
        "version": _VERSION,
        "skeletons": {key: own.model_dump() for key, own in skeletons.items() if key in used},
    }
    with replacing(path) as partial:
        table.to_parquet(partial, index=False)
