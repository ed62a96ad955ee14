"""The step that clusters each action's poses and tests for outliers."""

from functools import partial

import pandas as pd

from posewright.data.poses import Array
from posewright.evaluation.figures import cluster_maps
from posewright.selection.clustering import cluster_poses
from posewright.steps.pose_features import features_of
from posewright.steps.step import Task
from posewright.steps.task_data import actions_of, draw, skeleton_of
from posewright.store.layout import CLUSTERS, DECISIONS
from posewright.store.summary import Summary


def partition_poses(task: Task) -> Summary:
    """One candidate of each sample takes part: its siblings would make any pose look common."""
    decisions = pd.read_parquet(task.inputs["selected"] / DECISIONS)
    best, joints = decisions[decisions["best"]], len(skeleton_of(task).joints)
    groups = {}

    def describe(rows: pd.DataFrame, places: Array) -> Array:
        return features_of(rows.iloc[places], task.images, joints, circular=True)

    for action, rows in best.groupby(actions_of(best)):
        scores, params = rows["score"].to_numpy(), task.params
        found = cluster_poses(partial(describe, rows), scores, params.clustering, params.seed)
        groups[str(action)] = rows[["sample", "rank"]].join(found.set_index(rows.index))
    partition = pd.concat(groups.values()).sort_index()
    partition.to_parquet(task.out / CLUSTERS, index=False)

    by_action = [
        {
            "action": action,
            "poses": len(rows),
            "clusters": rows["cluster"].nunique(),
            "largest": rows["cluster"].value_counts().max(),
            "outliers": rows["outlier"].sum(),
        }
        for action, rows in groups.items()
    ]
    clusters, outliers = sum(row["clusters"] for row in by_action), partition["outlier"].sum()
    return Summary(
        f"{clusters} clusters; {outliers} poses are outliers.",
        {"clusters": clusters, "outlier poses": outliers},
        {"by action": by_action},
        {"cluster-map.png": cluster_maps(groups)}
        | draw(task, "outliers", best[partition["outlier"]]),
    )
