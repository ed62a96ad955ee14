"""What many steps take from their task: tables, the skeleton, images, and sheets of them."""

from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.images import read_image
from posewright.data.poses import BOX, Array, Poses, poses_of
from posewright.data.skeleton import Skeleton
from posewright.evaluation.figures import SHEET_SIZE, sheet
from posewright.evaluation.sheets import captioned
from posewright.models.views import PLAIN, render_views
from posewright.selection.overrides import reviewed_labels
from posewright.steps.step import Task
from posewright.store.layout import PSEUDO_LABELS
from posewright.store.plan import Plan
from posewright.store.schemas import ACCEPTED_LABEL, LABEL, PSEUDO_LABEL
from posewright.store.summary import Rows

NO_TAG = "(no tag)"
SAMPLE = ["sample", "image", "source", *BOX, "action", "action_by"]
"""The columns that say which sample a row is about."""
TRAINED = [*SAMPLE, "x", "y", "round", "kind", "reviewer"]


def skeleton_of(task: Task) -> Skeleton:
    return Skeleton.read(task.inputs["skeleton"])


def plan_of(task: Task) -> Plan:
    return Plan.read(task.inputs["plan"])


def table(task: Task, name: str) -> pd.DataFrame:
    return pd.read_parquet(task.inputs[name])


def as_labels(labelled: pd.DataFrame) -> pd.DataFrame:
    """A training set. Its `round` is that which wrote the pose, and 0 if none did."""
    return labelled.assign(round=0, kind=LABEL, reviewer=None)[TRAINED]


def with_pseudo_labels(labelled: pd.DataFrame, pseudo: pd.DataFrame | Path) -> pd.DataFrame:
    """`pseudo` is a table, or the output that holds it."""
    rows = pd.read_parquet(pseudo / PSEUDO_LABELS) if isinstance(pseudo, Path) else pseudo
    return pd.concat(
        [as_labels(labelled), *([rows[TRAINED]] if len(rows) else [])], ignore_index=True
    )


def after_reviews(
    labels: pd.DataFrame, reviews: pd.DataFrame, joints: int, number: int | None = None
) -> pd.DataFrame:
    """Pseudo-labels with the reviews in force. Without a round's `number`, each keeps its own."""
    rows = reviewed_labels(labels, reviews, joints)
    rounds = rows["sample"].map(dict(zip(labels["sample"], labels["round"], strict=True)))
    rows = rows.assign(
        round=number or rounds.fillna(0).astype(int),
        kind=np.where(rows["verdict"] == "accepted", ACCEPTED_LABEL, PSEUDO_LABEL),
        reason="a review",
        new=False,
    )
    rest = labels[~labels["sample"].isin(reviews["sample"])]
    parts = [part for part in (rest, rows[labels.columns]) if len(part)]
    return pd.concat(parts or [rest]).sort_values("sample", ignore_index=True)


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


def named(rows: pd.DataFrame, scores: Array, actions: list[str]) -> pd.DataFrame:
    """With the action that a classifier has `named`, and its `confidence`."""
    names = np.array(actions)[scores.argmax(axis=1)]
    return rows.assign(named=names, confidence=scores.max(axis=1).clip(max=1))


def named_sheet(task: Task, name: str, rows: pd.DataFrame) -> dict[str, bytes]:
    """As `draw`, with those under each, and any true action."""
    if (rows := rows.head(SHEET_SIZE)).empty:
        return {}
    tiles = [
        render_views(read_image(task.images / image), box, [PLAIN], 200)[0]
        for image, box in zip(rows["image"], rows[BOX].to_numpy(float), strict=True)
    ]
    captions = [
        f"{row.named} ({row.confidence:.2f})"
        + f"\ntagged {row.action}" * isinstance(row.action, str)
        for row in rows.itertuples()
    ]
    return {f"{name.replace(' ', '-')}-sheet.jpg": captioned(tiles, captions)}


def actions_of(rows: pd.DataFrame) -> pd.Series[str]:
    return rows["action"].astype("str").fillna(NO_TAG)


def as_rows(indexed: pd.DataFrame) -> Rows:
    """A summary's table, with the index as its first column."""
    records = indexed.reset_index().to_dict("records")
    return [{str(column): value for column, value in record.items()} for record in records]
