"""The reports. No other step reads the sealed truth, and none learns from what these write."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posewright.data.boxes import label_boxes, overlap
from posewright.data.matching import match_poses
from posewright.data.poses import (
    BOX,
    Array,
    Poses,
    as_column,
    known,
    poses_of,
    positions_by,
    stack,
    with_poses,
)
from posewright.data.roles import POOL_ROLES
from posewright.data.skeleton import Skeleton
from posewright.evaluation.figures import curves
from posewright.evaluation.metrics import joint_hits, pck, percent, precision, whole_pose_hits
from posewright.models.action_models import GENERAL
from posewright.models.bank import subjects_of
from posewright.models.folder import VALIDATION
from posewright.models.heatmaps import cached_poses
from posewright.models.model import HeatmapModel
from posewright.selection.calibration import calibration_error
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
    "validation_left_out": "validation samples without a reference length",
    "test_left_out": "test samples without a reference length",
    "pseudo_labels": "pseudo-labels",
    "pseudo_joints": "pseudo-labelled joints",
    "joint_precision": "joints right (%)",
    "pose_precision": "whole poses right (%)",
    "weak_precision": "weak set: kept joints right (%)",
    "weak_coverage": "weak set: joints kept (%)",
    "weak_calibration_error": "weak set: calibration error (%)",
    "unlabelled_precision": "unlabelled set: kept joints right (%)",
    "unlabelled_coverage": "unlabelled set: joints kept (%)",
    "unlabelled_calibration_error": "unlabelled set: calibration error (%)",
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
    return _report(task, model, _earlier(task)[-1:], task.round)


def report_final(task: Task) -> Summary:
    rounds = _earlier(task)
    summary = _report(task, task.inputs["model"], rounds[:1], "final")
    pd.DataFrame(rounds).reindex(columns=["round", *_LABELS]).to_csv(
        task.out / "rounds.csv", index=False
    )
    return summary


def _earlier(task: Task) -> list[dict[str, Any]]:
    """The metrics of the earlier rounds that did not pass through."""
    files = [path / METRICS for name, path in task.inputs.items() if name.startswith("report ")]
    return [read_json(file) for file in files if file.exists()]


def _report(task: Task, folder: Path, baseline: list[dict[str, Any]], name: int | str) -> Summary:
    sealed = read_sealed(task.inputs["sealed"], task.inputs["entries"], skeleton_of(task))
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
    return summary


def compare(score: float | None, baseline: dict[str, Any]) -> Verdict:
    before = baseline.get("validation_pck")
    if score is None or before is None:
        return Verdict(False, "No validation sample can be scored. Add more labelled samples.")
    message = f"Validation PCK is {score:.1f}, against {before:.1f} in round {baseline['round']}."
    return Verdict(score >= before, message)


def _score_model(task: Task, folder: Path, sealed: pd.DataFrame) -> tuple[dict[str, Any], Summary]:
    bank = open_bank(task)
    model, skeleton = HeatmapModel.read(folder, bank.encoder), bank.skeleton
    bank = bank.through(model.encoder)
    joints = len(skeleton.joints)
    validation, found, test = (
        table(task, "validation"),
        table(task, "test"),
        sealed[sealed["role"] == "test"],
    )
    poses, confidence = cached_poses(model.head, bank, subjects_of(found))
    kept = model.card.is_subject(confidence, found["doubt"].to_numpy(float))
    # A test subject that was not found has the row of NaN at the end.
    poses = np.concatenate([poses[kept], np.full((1, joints, 2), np.nan)])
    scored = {
        "validation": (validation, poses_of(pd.read_parquet(folder / VALIDATION), joints)),
        "test": (test, poses[_stands_for(test, found[kept], poses[:-1])]),
    }
    metrics, by_joint, by_group, figures = {}, {}, {}, {}
    by_action: dict[str, dict[str, float | None]] = {}
    for split, (rows, predicted) in scored.items():
        truth = poses_of(rows, joints)
        score, hits = pck(predicted, truth, skeleton), joint_hits(predicted, truth, skeleton)
        key = f"{split}_pck"
        metrics[key], by_joint[key], by_group[key] = (
            score.pck,
            score.pck_per_joint,
            score.pck_per_group,
        )
        metrics[f"{split}_left_out"] = score.left_out or None
        groups = rows.groupby(actions_of(rows)).indices
        by_action[key] = {str(action): percent(hits[members]) for action, members in groups.items()}
        listed = with_poses(rows[["sample", "image"]], predicted).assign(hits=as_column(hits, rows))
        listed.to_parquet(task.out / f"{split}_hits.parquet", index=False)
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
        clustered = read_ledger([task.inputs["labels"]]).query("best")
        sealed = as_framed(sealed[sealed["role"] != "test"], clustered, joints)
        for role in POOL_ROLES:
            scores = _score_selector(clustered, sealed[sealed["role"] == role], skeleton)
            metrics |= {f"{role}_{name}": value for name, value in scores.items()}
        parts["inlier_"] = clustered[~clustered["outlier"]]
        parts["outlier_"] = clustered[clustered["outlier"]]
        if LoopState.read(task.inputs["previous"]).next == "cluster":
            parts["added_"] = labels[labels["new"] & (labels["reason"] == BY_CLUSTER)]
            metrics["added_by_clustering"] = len(parts["added_"])
    for prefix, rows in parts.items():
        poses = poses_of(rows, joints)
        matches = _stands_for(sealed, rows, poses)
        kept, truth = poses[matches[matches >= 0]], poses_of(sealed[matches >= 0], joints)
        metrics[f"{prefix}joint_precision"] = precision(kept, truth, skeleton)
        metrics[f"{prefix}pose_precision"] = percent(whole_pose_hits(kept, truth, skeleton))
    return metrics


def _score_selector(best: pd.DataFrame, sealed: pd.DataFrame, skeleton: Skeleton) -> dict[str, Any]:
    """Over the samples of one role that have a candidate and a true pose."""
    joints = len(skeleton.joints)
    matches = _stands_for(sealed, best, poses_of(best, joints))
    rows, truth = best.iloc[matches[matches >= 0]], poses_of(sealed[matches >= 0], joints)
    hits = joint_hits(poses_of(rows, joints), truth, skeleton)
    kept = stack(rows["kept"], joints).astype(bool)
    judged = rows["calibrated"].to_numpy(bool)
    error = calibration_error(stack(rows["probability"], joints)[judged], hits[judged])
    return {
        "precision": percent(hits[kept]),
        "coverage": percent(kept[np.isfinite(hits)]),
        "calibration_error": error and 100 * error,
    }


def as_framed(truth: pd.DataFrame, found: pd.DataFrame, joints: int) -> pd.DataFrame:
    """An image's only true pose gets the id of the subject whose box overlaps it most, or none.

    A bystander's right pose is no mistake. Boxes decide, so no pose is picked for being right.
    """
    ids, poses = truth["sample"].to_numpy(copy=True), poses_of(truth, joints)
    alone = ~truth["boxed"].astype(bool) & ~truth["image"].duplicated(keep=False)
    subjects, boxes = positions_by(found["image"]), found[BOX].to_numpy(float)
    for row in np.flatnonzero(alone & known(poses).any(axis=1)):
        if len(own := subjects.get(truth["image"].iloc[row], np.empty(0, int))):
            shares = overlap(label_boxes(poses[[row]]), boxes[own])
            ids[row] = found["sample"].iloc[own[shares.argmax()]] if shares.any() else ""
    return truth.assign(sample=ids)


def _stands_for(truth: pd.DataFrame, rows: pd.DataFrame, poses: Poses) -> Array:
    """For each true pose, the position in `rows` of its subject, or -1."""
    matches = pd.Index(rows["sample"]).get_indexer(pd.Index(truth["sample"]))
    # A subject with a box, and the only one of an image, go by their id. The others were found.
    several = ~truth["boxed"].astype(bool) & truth["image"].duplicated(keep=False)
    found = positions_by(rows["image"])
    for image, members in positions_by(truth["image"].where(several)).items():
        own = np.append(found.get(image, []), -1).astype(int)
        matches[members] = own[
            match_poses(poses_of(truth.iloc[members], poses.shape[1]), poses[own[:-1]])
        ]
    return np.asarray(matches)
