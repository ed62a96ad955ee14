"""The steps that fit a round's selector, and apply it."""

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save_file

from posewright.data.poses import Array, stack
from posewright.selection.decisions import (
    REJECTED,
    by_confidence,
    by_margin,
    confidence_thresholds,
    kept_poses,
)
from posewright.selection.svm import margins
from posewright.steps.pose_features import features_of
from posewright.steps.step import Task
from posewright.steps.task_data import (
    actions_of,
    as_rows,
    draw,
    skeleton_of,
)
from posewright.store.files import hash_file
from posewright.store.layout import CANDIDATES, DECISIONS
from posewright.store.summary import Summary

_SELECTOR = "selector.safetensors"
_THRESHOLDS = "thresholds"
_ROWS_AT_ONCE = 5000


def fit_selector(task: Task) -> Summary:
    """Writes `thresholds`, or an SVM for each proposing model under the name of its folder."""
    candidates = pd.read_parquet(task.inputs["candidates"] / CANDIDATES)
    if task.params.selection.method == "svm":
        from posewright.steps.svm_fitting import fit_svms  # which needs PyTorch

        weights, summary = fit_svms(task, candidates)
    else:
        weights, summary = _fit_thresholds(task, candidates)
    save_file(weights, task.out / _SELECTOR)
    summary.facts["method"] = task.params.selection.method
    summary.facts["selector"] = hash_file(task.out / _SELECTOR)[:16]
    return summary


def _fit_thresholds(task: Task, candidates: pd.DataFrame) -> tuple[dict[str, Array], Summary]:
    params, joints = task.params.selection, skeleton_of(task).joints
    first = candidates[candidates["rank"] == 0]
    subjects = first[first["subject"]] if first["subject"].any() else first
    probability = stack(subjects["probability"], len(joints))
    thresholds = confidence_thresholds(probability, params.keep, params.min_confidence)
    by_joint = pd.DataFrame(
        {"threshold": thresholds, "kept (%)": 100 * (probability >= thresholds).mean(axis=0)},
        pd.Index(joints, name="joint"),
    )
    headline = f"Thresholds from {thresholds.min():.2f} to {thresholds.max():.2f}."
    return {_THRESHOLDS: thresholds}, Summary(headline, tables={"by joint": as_rows(by_joint)})


def select_poses(task: Task) -> Summary:
    candidates = pd.read_parquet(task.inputs["candidates"] / CANDIDATES)
    selector, joints = task.inputs["selector"] / _SELECTOR, len(skeleton_of(task).joints)
    weights = load_file(selector)
    if _THRESHOLDS in weights:
        decisions = by_confidence(candidates, weights[_THRESHOLDS])
    else:
        margin = np.empty(len(candidates))
        batches = candidates.groupby("proposer").cumcount() // _ROWS_AT_ONCE
        for (folder, _), rows in candidates.groupby(["proposer", batches]):
            margin[rows.index] = margins(
                weights[str(folder)], features_of(rows, task.images, joints)
            )
        decisions = by_margin(candidates, margin, joints)
    decisions = decisions.assign(selector=hash_file(selector)[:16])
    decisions.to_parquet(task.out / DECISIONS, index=False)

    best = decisions[decisions["best"]]
    selected = kept_poses(best, joints)
    share = 100 * stack(best["kept"], joints).mean()
    return Summary(
        f"Selected {len(selected)} of {len(best)} samples, and {share:.0f}% of all joints.",
        {
            "selected": len(selected),
            "rejected": len(best) - len(selected),
            "joints kept (%)": share,
        },
        {"by action": as_rows(pd.crosstab(actions_of(best), best["decision"]))},
        draw(task, "selected", selected)
        | draw(task, "rejected", best[best["decision"] == REJECTED]),
    )
