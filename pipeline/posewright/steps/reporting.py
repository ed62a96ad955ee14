"""The reports. No other step reads the sealed truth, and none learns from what these write."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posewright.data.poses import known, poses_of
from posewright.evaluation.figures import curves
from posewright.evaluation.metrics import joint_hits, pck, percent, precision, whole_pose_precision
from posewright.models.action_models import GENERAL
from posewright.models.bank import subjects_of
from posewright.models.heatmaps import cached_poses
from posewright.models.model import Model
from posewright.selection.decisions import BY_CLUSTER
from posewright.steps.encoding import open_bank
from posewright.steps.step import Task
from posewright.steps.task_data import actions_of, as_rows, draw, skeleton_of, table
from posewright.store.files import read_json, write_json
from posewright.store.layout import METRICS, PSEUDO_LABELS
from posewright.store.ledger import read_ledger
from posewright.store.loop_state import LoopState
from posewright.store.sources import read_sealed
from posewright.store.summary import Summary, Verdict, plain

_LABELS = {
    "validation_pck": "validation PCK",
    "test_pck": "test PCK",
    "pseudo_labels": "pseudo-labels",
    "pseudo_joints": "pseudo-labelled joints",
    "joint_precision": "joints right (%)",
    "pose_precision": "whole poses right (%)",
    "inlier_joint_precision": "outside outlier clusters: joints right (%)",
    "inlier_pose_precision": "outside outlier clusters: whole poses right (%)",
    "outlier_joint_precision": "outliers: joints right (%)",
    "outlier_pose_precision": "outliers: whole poses right (%)",
    "added_by_clustering": "added by clustering",
    "added_joint_precision": "added: joints right (%)",
    "added_pose_precision": "added: whole poses right (%)",
}


def report_round(task: Task) -> Summary:
    model = task.inputs["model"] / GENERAL if task.round else task.inputs["model"]
    return _report(task, model, _earlier(task)[-1:], task.round)[1]


def report_final(task: Task) -> Summary:
    rounds = _earlier(task)
    metrics, summary = _report(task, task.inputs["model"], rounds[:1], "final")
    write_json(task.out / "validation.json", {"pck": metrics.get("validation_pck")})
    pd.DataFrame(rounds).reindex(columns=["round", *_LABELS]).to_csv(
        task.out / "rounds.csv", index=False
    )
    return summary


def _earlier(task: Task) -> list[dict[str, Any]]:
    """The metrics of the earlier rounds that did not pass through."""
    files = [path / METRICS for name, path in task.inputs.items() if name.startswith("report ")]
    return [read_json(file) for file in files if file.exists()]


def _report(
    task: Task, folder: Path, baseline: list[dict[str, Any]], name: int | str
) -> tuple[dict[str, Any], Summary]:
    sealed = read_sealed(task.inputs["sealed"])
    metrics, summary = _score_model(task, folder, sealed)
    metrics |= _score_labels(task, sealed)
    metrics = {key: value for key, value in plain(metrics, digits=2).items() if value is not None}
    write_json(task.out / METRICS, metrics if name == "final" else {"round": name} | metrics)

    summary.facts = {_LABELS[key]: value for key, value in metrics.items()}
    scores = [f"{metrics[key]:.1f} on {key[:-4]}" for key in metrics if key.endswith("_pck")]
    summary.headline = f"PCK@0.2 is {' and '.join(scores) or 'unknown'}."
    history = pd.DataFrame([*_earlier(task), {"round": name} | metrics]).set_index("round")
    history = history.rename(columns=_LABELS, index=str)
    summary.tables = {"by round": as_rows(history)} | summary.tables
    if len(history) > 1 and (
        lines := {c: history[c] for c in history.columns if c.endswith("PCK")}
    ):
        summary.figures = {"pck-curve.png": curves(lines, "round", "PCK@0.2")} | summary.figures
    if baseline:
        summary.verdict = compare(metrics.get("validation_pck"), baseline[0])
    return metrics, summary


def compare(score: float | None, baseline: dict[str, Any]) -> Verdict:
    before = baseline.get("validation_pck")
    if score is None or before is None:
        return Verdict(False, "No validation sample can be scored. Add more labelled samples.")
    message = f"Validation PCK is {score:.1f}, against {before:.1f} in round {baseline['round']}."
    return Verdict(score >= before, message)


def _score_model(task: Task, folder: Path, sealed: pd.DataFrame) -> tuple[dict[str, Any], Summary]:
    bank = open_bank(task)
    model, skeleton = Model.load(folder, encoder=bank.encoder), bank.skeleton
    test = table(task, "test").drop(columns="action").join(sealed, on="sample", how="inner")
    metrics, by_joint, by_group, figures = {}, {}, {}, {}
    by_action: dict[str, dict[str, float | None]] = {}
    for split, rows in {"validation": table(task, "validation"), "test": test}.items():
        predicted = cached_poses(model.head, bank, subjects_of(rows))
        truth = poses_of(rows, len(skeleton.joints))
        score, hits = pck(predicted, truth, skeleton), joint_hits(predicted, truth, skeleton)
        key = f"{split}_pck"
        metrics[key], by_joint[key], by_group[key] = (
            score.pck,
            score.pck_per_joint,
            score.pck_per_group,
        )
        groups = rows.groupby(actions_of(rows)).indices
        by_action[key] = {str(action): percent(hits[members]) for action, members in groups.items()}
        if split == "validation":
            worst = np.argsort(-(hits == 0).sum(axis=1), kind="stable")
            figures = draw(task, "worst on validation", rows.iloc[worst], predicted[worst])
    pd.DataFrame(by_joint, dtype=float).round(2).to_csv(
        task.out / "joints.csv", index_label="joint"
    )
    tables = {
        f"by {what}": as_rows(pd.DataFrame(columns).rename(columns=_LABELS).rename_axis(what))
        for what, columns in {"joint": by_group, "action": by_action}.items()
    }
    return metrics, Summary("", tables=tables, figures=figures)


def _score_labels(task: Task, sealed: pd.DataFrame) -> dict[str, Any]:
    """Precision is over those poses whose truth is known, and None without any."""
    skeleton = skeleton_of(task)
    labels, joints = pd.read_parquet(task.inputs["labels"] / PSEUDO_LABELS), len(skeleton.joints)
    metrics: dict[str, Any] = {
        "pseudo_labels": len(labels),
        "pseudo_joints": known(poses_of(labels, joints)).sum(),
    }
    parts = {"": labels}
    if task.round:
        clustered = read_ledger([task.inputs["labels"]]).dropna(subset="cluster")
        parts["inlier_"] = clustered[~clustered["outlier"]]
        parts["outlier_"] = clustered[clustered["outlier"]]
        if LoopState.read(task.inputs["previous"]).next == "cluster":
            parts["added_"] = labels[labels["new"] & (labels["reason"] == BY_CLUSTER)]
            metrics["added_by_clustering"] = len(parts["added_"])
    for prefix, rows in parts.items():
        checkable = rows[rows["sample"].isin(sealed.index)]
        kept, truth = poses_of(checkable, joints), poses_of(sealed.loc[checkable["sample"]], joints)
        metrics[f"{prefix}joint_precision"] = precision(kept, truth, skeleton)
        metrics[f"{prefix}pose_precision"] = whole_pose_precision(kept, truth, skeleton)
    return metrics
