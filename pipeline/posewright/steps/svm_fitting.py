"""The paper's selector for one round: its positives, its negatives, and an SVM per model."""

import numpy as np
import pandas as pd

from posewright.data.poses import Array, poses_of, with_poses
from posewright.errors import UserError
from posewright.models.action_models import GENERAL
from posewright.models.views import PLAIN_VIEWS
from posewright.selection.features import AT_ONCE
from posewright.selection.svm import fit_svm, jitter
from posewright.steps.encoding import open_bank
from posewright.steps.pose_features import features_of
from posewright.steps.proposing import propose
from posewright.steps.step import Task
from posewright.steps.task_data import (
    draw,
    table,
    with_pseudo_labels,
)
from posewright.store.summary import Summary


def fit_svms(task: Task, candidates: pd.DataFrame) -> tuple[dict[str, Array], Summary]:
    params, bank = task.params.selection, open_bank(task)
    skeleton, joints = bank.skeleton, len(bank.skeleton.joints)
    backgrounds = table(task, "backgrounds").head(params.backgrounds).assign(doubt=0.0)
    plain = task.params.candidates.model_copy(update={"views": PLAIN_VIEWS})
    if backgrounds.empty:
        raise UserError(
            "The SVM needs backgrounds, and the subjects fill all labelled images. "
            "Add images without a subject: posewright add FOLDER --as background."
        )
    trusted = with_pseudo_labels(table(task, "train"), task.inputs["previous"])
    rng = np.random.default_rng([task.params.seed, task.round])
    weights, report = {}, []
    figures: dict[str, bytes] = {}
    for folder, proposed in candidates.groupby("proposer"):
        action = None if folder == GENERAL else proposed["action"].iloc[0]
        own = trusted if action is None else trusted[trusted["action"] == action]
        own = own.iloc[:: 1 + len(own) // AT_ONCE]
        shifted = [
            [pose, *jitter(pose, skeleton, params.epsilon, params.jitters, rng)]
            for pose in poses_of(own, joints)
        ]
        right = with_poses(
            own.loc[own.index.repeat(1 + params.jitters)].reset_index(drop=True),
            np.concatenate(shifted),
        )
        wrong = propose(bank, task.inputs["models"] / str(folder), backgrounds, plain)
        positives, negatives = (features_of(rows, task.images, joints) for rows in (right, wrong))
        weights[str(folder)] = fit_svm(positives, negatives, params.svm_c, task.params.seed)
        report.append(
            {"action": action or "(general)", "positives": len(right), "negatives": len(wrong)}
        )
        figures = figures or (
            draw(task, "positives", right) | draw(task, "negatives", wrong[wrong["rank"] == 0])
        )
    facts = {"SVMs": len(weights), "features": positives.shape[1]}
    return weights, Summary(f"{len(weights)} linear SVMs.", facts, {"SVMs": report}, figures)
