"""What many steps take from their task: tables, the skeleton, images, and sheets of them."""

from pathlib import Path

import pandas as pd

from posewright.data.images import read_image
from posewright.data.poses import BOX, Poses, poses_of
from posewright.data.skeleton import Skeleton
from posewright.evaluation.figures import SHEET_SIZE, sheet
from posewright.steps.step import Task
from posewright.store.layout import PSEUDO_LABELS
from posewright.store.plan import Plan
from posewright.store.summary import Rows

NO_TAG = "(no tag)"
SAMPLE = ["sample", "image", "source", *BOX, "action", "action_by"]
"""The columns that say which sample a row is about."""


def skeleton_of(task: Task) -> Skeleton:
    return Skeleton.read(task.inputs["skeleton"])


def plan_of(task: Task) -> Plan:
    return Plan.read(task.inputs["plan"])


def table(task: Task, name: str) -> pd.DataFrame:
    return pd.read_parquet(task.inputs[name])


def with_pseudo_labels(labelled: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """A training set. Its `round` is 0 for a label, and else the round that wrote the pose."""
    columns = [*SAMPLE, "x", "y", "round"]
    parts = [labelled.assign(round=0), pd.read_parquet(folder / PSEUDO_LABELS)]
    return pd.concat([part[columns] for part in parts if len(part)], ignore_index=True)


def draw(task: Task, name: str, rows: pd.DataFrame, poses: Poses | None = None) -> dict[str, bytes]:
    """A summary's figure of the first `rows`, with `poses` or else their own. None if no rows."""
    rows, skeleton = rows.head(SHEET_SIZE), skeleton_of(task)
    if rows.empty:
        return {}
    if poses is None and "x" in rows:
        poses = poses_of(rows, len(skeleton.joints))
    images = [read_image(task.images / image) for image in rows["image"]]
    return {
        f"{name.replace(' ', '-')}-sheet.jpg": sheet(
            images, rows[BOX].to_numpy(float), poses, skeleton
        )
    }


def actions_of(rows: pd.DataFrame) -> "pd.Series[str]":
    return rows["action"].astype("str").fillna(NO_TAG)


def as_rows(indexed: pd.DataFrame) -> Rows:
    """A summary's table, with the index as its first column."""
    records = indexed.reset_index().to_dict("records")
    return [{str(column): value for column, value in record.items()} for record in records]
