"""The steps that fit a round's selector, and apply it."""

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save_file

from posewright.data.poses import positions_by, stack
from posewright.data.tags import is_automatic
from posewright.selection.calibration import threshold_for
from posewright.selection.decisions import REJECTED, by_margin, by_probability, kept_poses
from posewright.selection.features import AT_ONCE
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
from posewright.store.layout import CANDIDATES, DECISIONS, PROBABILITIES
from posewright.store.summary import Summary

_SELECTOR = "selector.safetensors"
_NEVER_BELOW = 0.25  # however sure the other joints are


def fit_selector(task: Task) -> Summary:
    """Writes the `logistic` weights, or an SVM for each proposing model, named as its folder."""
    if task.params.selection.method == "svm":
        from posewright.steps.svm_fitting import fit_svms

        weights, summary = fit_svms(task, pd.read_parquet(task.inputs["candidates"] / CANDIDATES))
    else:
        from posewright.steps.calibrating import fit_learned

        weights, summary = fit_learned(task)
    save_file(weights, task.out / _SELECTOR)
    summary.facts["method"] = task.params.selection.method
    summary.facts["selector"] = hash_file(task.out / _SELECTOR)[:16]
    return summary


def select_poses(task: Task) -> Summary:
    candidates = pd.read_parquet(task.inputs["candidates"] / CANDIDATES)
    selector, joints = task.inputs["selector"] / _SELECTOR, len(skeleton_of(task).joints)
    weights = load_file(selector)
    precision, highest = task.params.selection.precision, weights.get("highest_precision")
    if highest is not None:
        decisions = _by_precision(task, candidates, precision if precision <= highest else np.inf)
    else:
        margin = np.empty(len(candidates))
        batches = candidates.groupby("proposer").cumcount() // AT_ONCE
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
    headline = f"Selected {len(selected)} of {len(best)} samples, and {share:.0f}% of all joints."
    if highest is not None and selected.empty:
        headline += (
            f" No joint of the pool reaches a precision of {100 * precision:g}%; held-out labels "
            f"reach at most {100 * highest.item():.1f}%. Lower selection.precision, or add labels."
        )
    return Summary(
        headline,
        {
            "selected": len(selected),
            "rejected": len(best) - len(selected),
            "joints kept (%)": share,
        },
        {"by action": as_rows(pd.crosstab(actions_of(best), best["decision"]))},
        draw(task, "selected", selected)
        | draw(task, "rejected", best[best["decision"] == REJECTED]),
    )


def _by_precision(task: Task, candidates: pd.DataFrame, precision: float) -> pd.DataFrame:
    """Weak and unlabelled samples each reach it, so that an easy set never carries a hard one."""
    judged = pd.read_parquet(task.inputs["selector"] / PROBABILITIES).set_index("sample")
    first, joints = candidates["rank"] == 0, len(skeleton_of(task).joints)
    calibrated = candidates["sample"].map(judged["probability"])
    candidates = candidates.assign(probability=calibrated.where(first, candidates["probability"]))
    eligible, thresholds = (first & candidates["subject"]).to_numpy(), np.empty(len(candidates))
    given = candidates["action"].notna() & ~is_automatic(candidates["action_by"])
    for rows in positions_by(given).values():
        probability = stack(candidates["probability"].iloc[rows[eligible[rows]]], joints)
        thresholds[rows] = max(_NEVER_BELOW, threshold_for(probability, precision))
    return by_probability(candidates, thresholds, joints)
