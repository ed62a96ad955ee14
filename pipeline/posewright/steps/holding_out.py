"""The step that trains models on halves of the samples, to make mistakes on the other halves.

The samples are halved in two ways, so each has two models that never saw it. The one from the
first halving proposes its pose, as the general model does for the pool. The one from the second
is a witness, for the pool too, and need only agree or not.
"""

import numpy as np
import pandas as pd

from posewright.data.poses import Array, poses_of
from posewright.evaluation.metrics import reference_lengths
from posewright.steps.fitting import Trainer
from posewright.steps.step import Task
from posewright.steps.task_data import skeleton_of, table, with_pseudo_labels
from posewright.store.loop_state import LoopState
from posewright.store.summary import Summary

MIN_LABELS = 10
PROPOSER, WITNESS = "proposer", "witness"
_HALVINGS = {PROPOSER: (1, 1 / 4), WITNESS: (2, 1 / 12)}  # images in a row; share of the steps
STEPS_SHARE = 2 * sum(share for _, share in _HALVINGS.values())
"""The steps of all four, over the general model's."""


def unseen_by(samples: pd.DataFrame, job: str) -> Array:
    """The folder of the model for `job` that is not trained on each of one split's samples."""
    order = np.unique(samples["image"], return_inverse=True)[1]
    return np.asarray(np.array([f"{job}_0", f"{job}_1"])[order // _HALVINGS[job][0] % 2])


def train_held_out_models(task: Task) -> Summary:
    train, pool, skeleton = table(task, "train"), table(task, "pool"), skeleton_of(task)
    lengths = reference_lengths(poses_of(train, len(skeleton.joints)), skeleton)
    if (count := train["image"][np.isfinite(lengths)].nunique()) < MIN_LABELS:
        reason = (
            f"the selector needs {MIN_LABELS} labelled training images that PCK can score, to "
            f"calibrate on, and has {count}. The final model trains on the labels alone"
        )
        LoopState("stop", reason).write(task.out)
        return Summary(f"No pseudo-labels are written: {reason}.")
    trainer, earlier = Trainer(task), task.inputs.get("earlier")
    rows = with_pseudo_labels(train, task.inputs["previous"])
    steps = task.params.retraining.steps if earlier else task.params.training.steps
    report = []
    for job, (_, share) in _HALVINGS.items():
        folders = pd.concat([pd.Series(unseen_by(s, job), s["sample"]) for s in (train, pool)])
        for folder in sorted(set(map(str, folders))):
            parent = trainer.load(earlier / folder) if earlier else None
            half = rows[rows["sample"].map(folders) != folder]
            fitted = trainer.fit(half, trainer.steps(share * steps, half), parent)
            trainer.save(fitted, task.out / folder)
            card = fitted.model.card
            facts = {"samples": len(fitted.rows), "validation PCK": card.validation_pck}
            report.append({"folder": folder, "model": card.hash} | facts)
    LoopState("select").write(task.out)
    return Summary(f"{len(report)} models, each on half of the samples.", {}, {"models": report})
