"""The step that turns the review files into a table for the pool as it is now."""

import numpy as np
import pandas as pd

from posewright.data.boxes import bounds, centres, padded
from posewright.data.poses import BOX, as_column, with_poses
from posewright.steps.step import Task
from posewright.steps.task_data import SAMPLE, as_rows, draw, skeleton_of, table
from posewright.store.layout import REVIEWED
from posewright.store.reviews import Reviews
from posewright.store.summary import Summary

_UNUSED_SHOWN = 50


def list_reviews(task: Task) -> Summary:
    skeleton, reviews = skeleton_of(task), Reviews(task.inputs["reviews"].parent).read_all()
    pool = table(task, "pool")
    rows = pool[pool["sample"].isin(reviews)][SAMPLE].reset_index(drop=True)
    edits = [reviews[sample].edits[-1] for sample in rows["sample"]]
    poses = np.full((len(rows), len(skeleton.joints), 2), np.nan)
    settled = np.zeros(poses.shape[:2], bool)
    for row, edit in enumerate(edits):
        if edit.verdict == "rejected":
            settled[row] = True
            continue
        for place, point in zip(skeleton.find([*edit.joints]), edit.joints.values(), strict=True):
            if place is not None:
                settled[row, place], poses[row, place] = True, point or np.nan
    rows = with_poses(rows, poses).assign(
        settled=as_column(settled, rows),
        verdict=pd.Series([edit.verdict for edit in edits], dtype="str"),
        reviewer=pd.Series([edit.author for edit in edits], dtype="str"),
        reviewed_at=pd.Series([edit.time for edit in edits], dtype="str"),
    )
    # A found subject is known by its number in the image, which another finder may give to another.
    middle, reach = centres(bounds(poses)), padded(rows[BOX].to_numpy(float), 0.5)
    elsewhere = ((middle < reach[:, :2]) | (middle > reach[:, 2:])).any(axis=1)
    rows = rows.iloc[np.flatnonzero(~elsewhere)]
    rows.to_parquet(task.out / REVIEWED, index=False)

    unused = sorted(reviews.keys() - set(rows["sample"]))
    headline = f"{len(rows)} reviews outrank the selector."
    headline += f" {len(unused)} are of subjects that have left the pool." * bool(unused)
    return Summary(
        headline,
        {"reviews": len(rows), "unused": len(unused)},
        {
            "by reviewer": as_rows(rows.value_counts(["reviewer", "verdict"]).to_frame("samples")),
            "unused reviews": [
                {"sample": sample, "source": reviews[sample].source}
                for sample in unused[:_UNUSED_SHOWN]
            ],
        },
        draw(task, "reviewed", rows),
    )
