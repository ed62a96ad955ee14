"""Where a run's true positives lie among the labelled poses, in the space of pose features."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

from posewright.data.poses import Array, positions_by
from posewright.selection.decisions import BY_CLUSTER
from posewright.steps.pose_features import features_of
from posewright.study.outcomes import JOINTS, Outcome

KINDS = LABELLED, BY_SVM, CLUSTERED, MISSED = (
    "labelled",
    "selected by the SVM",
    "added by clustering",
    "missed",
)


def described(outcome: Outcome) -> tuple[pd.DataFrame, Array]:
    """One row for each label and for each image's true positive, and their scaled features."""
    true = outcome.judged().query("true").sort_values("selected", ascending=False, kind="stable")
    true = true.drop_duplicates("sample")
    kinds = np.select([true["reason"] == BY_CLUSTER, true["selected"]], [CLUSTERED, BY_SVM], MISSED)
    parts = [outcome.table("splits/train").assign(kind=LABELLED), true.assign(kind=kinds)]
    rows = pd.concat([part for part in parts if len(part)], ignore_index=True)
    features = StandardScaler().fit_transform(
        features_of(rows, outcome.images, JOINTS, circular=True)
    )
    return rows.assign(kind=pd.Categorical(rows["kind"], KINDS)), np.nan_to_num(features)


def distances(outcome: Outcome) -> dict[str, Array]:
    """By kind: from each pose to the nearest labelled one of its action."""
    rows, features = described(outcome)
    labelled, nearest = (rows["kind"] == LABELLED).to_numpy(), np.full(len(rows), np.nan)
    for own in positions_by(rows["action"]).values():
        if labelled[own].any():
            nearest[own] = cdist(features[own], features[own[labelled[own]]]).min(axis=1)
    return {kind: nearest[(rows["kind"] == kind) & np.isfinite(nearest)] for kind in KINDS}
