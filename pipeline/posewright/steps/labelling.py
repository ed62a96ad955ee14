"""The step that settles a round: its pseudo-labels, its ledger, and whether another follows."""

import pandas as pd

from posewright.params import ClusteringParams
from posewright.selection.decisions import BY_CLUSTER, kept_poses, with_clusters
from posewright.selection.overrides import with_reviews
from posewright.steps.step import Task
from posewright.steps.task_data import TRAINED, after_reviews, as_rows, draw, skeleton_of, table
from posewright.store.layout import CLUSTERS, DECISIONS, PSEUDO_LABELS
from posewright.store.ledger import write_ledger
from posewright.store.loop_state import LoopState
from posewright.store.schemas import PSEUDO_LABEL
from posewright.store.summary import Summary


def write_pseudo_labels(task: Task) -> Summary:
    joints, state = len(skeleton_of(task).joints), LoopState.read(task.inputs["previous"])
    clusters = pd.read_parquet(task.inputs["clusters"] / CLUSTERS)
    decisions = pd.read_parquet(task.inputs["selected"] / DECISIONS).merge(
        clusters.astype({"cluster": "Int64", "outlier": "boolean"}),
        how="left",
        on=["sample", "rank"],
    )
    decisions["round"] = task.round
    if state.next == "cluster":
        decisions = with_clusters(decisions, joints)
    reviews = table(task, "reviews")
    ledger = with_reviews(decisions, reviews, joints)
    write_ledger(task.out, ledger)

    earlier = pd.read_parquet(task.inputs["previous"] / PSEUDO_LABELS)
    labels = kept_poses(decisions, joints).assign(kind=PSEUDO_LABEL, reviewer=None)
    labels = labels[[*TRAINED, "reason"]]
    # Or a pose that a person has rejected would be new in every round.
    labels["new"] = ~labels["sample"].isin({*earlier["sample"], *reviews["sample"]})
    new, by_cluster = labels["new"].sum(), (labels["new"] & (labels["reason"] == BY_CLUSTER)).sum()
    whole_poses = task.params.selection.method == "svm"
    if whole_poses and len(earlier):
        # In the paper an image that has joined the training set stays, with its latest pose.
        kept = earlier[~earlier["sample"].isin(labels["sample"])].assign(new=False)
        labels = pd.concat([labels, kept]).sort_values("sample")
    labels = after_reviews(labels, reviews, joints, task.round)
    labels.to_parquet(task.out / PSEUDO_LABELS, index=False)
    # Whole poses are done once none is new, while single joints go on getting better.
    gained = new if whole_poses or state.next == "cluster" else len(labels)
    following = next_state(state, task.round, gained, task.params.clustering)
    following.write(task.out)

    reasons = ledger[ledger["best"]].value_counts(["decision", "reason"])
    ending = f" The loop ends: {following.reason}." if following.next == "stop" else ""
    return Summary(
        f"{len(labels)} pseudo-labels, {new} of them new.{ending}",
        {
            "pseudo-labels": len(labels),
            "new": new,
            "new through clustering": by_cluster,
            "reviewed": len(reviews),
            "ledger rows": len(ledger),
        },
        {"reasons": as_rows(reasons.to_frame("samples"))},
        draw(task, "pseudo-labels", labels),
    )


def next_state(state: LoopState, number: int, gained: int, params: ClusteringParams) -> LoopState:
    """The selector's rounds come first, and then clustering's, each while they gain something."""
    if state.next == "select" and params.accept and (number >= params.after_round or not gained):
        return LoopState("cluster")
    return state if gained else LoopState("stop", f"round {number} brought no new image")
