"""Verdicts on candidates: which joints are kept, and why.

Each function takes a table of candidates, ordered by sample and then by rank, and returns it with
`kept` (one flag per joint), `decision`, `reason`, and `best`, which marks the one candidate of
each sample that the selector likes most. No sample has more than one that is kept, and one
that is no `subject` has none.
"""

import numpy as np
import pandas as pd

from posewright.data.poses import Array, as_column, poses_of, stack, with_poses

ACCEPTED, PARTIAL, REJECTED = "accepted", "partial", "rejected"
BY_CLUSTER = "outside the outlier clusters"
_NO_SUBJECT = "neither the finder nor the pose shows that there is a subject"


def by_probability(candidates: pd.DataFrame, thresholds: Array, joints: int) -> pd.DataFrame:
    """Keep those joints of each sample's first candidate that reach their row's threshold."""
    best = (candidates["rank"] == 0).to_numpy()
    kept = (stack(candidates["probability"], joints) >= thresholds[:, None]) & best[:, None]
    reasons = np.full(len(candidates), "another candidate scored higher", object)
    reasons[best] = [
        f"{count} of {joints} joints are right with a probability of {threshold:.2f} or more"
        if threshold < np.inf
        else "no joints reach the precision that was asked for"
        for count, threshold in zip(kept[best].sum(axis=1), thresholds[best], strict=True)
    ]
    return _decided(candidates.assign(best=best, margin=np.nan, calibrated=best), kept, reasons)


def by_margin(candidates: pd.DataFrame, margins: Array, joints: int) -> pd.DataFrame:
    """Keep, whole, the highest-ranked candidate of each sample among those that the SVM passes."""
    passed = pd.Series(margins > 0, index=candidates.index)
    best = candidates.index.isin(passed.groupby(candidates["sample"]).idxmax())
    reasons = np.select(
        [~passed, best],
        ["the SVM takes it for a false pose", "the SVM takes it for a true pose"],
        "the SVM passed a higher-scoring candidate",
    )
    kept = np.repeat((best & passed.to_numpy())[:, None], joints, axis=1)
    return _decided(candidates.assign(best=best, margin=margins, calibrated=False), kept, reasons)


def with_clusters(decisions: pd.DataFrame, joints: int) -> pd.DataFrame:
    """Also accept each rejected pose that was clustered, unless its cluster is an `outlier`."""
    open_case = (decisions["best"] & (decisions["decision"] == REJECTED)).to_numpy()
    outlier = decisions["outlier"].fillna(True).to_numpy(bool)
    kept = stack(decisions["kept"], joints).astype(bool) | (open_case & ~outlier)[:, None]
    reasons = np.select(
        [~open_case, outlier],
        [decisions["reason"], decisions["reason"] + ", and it is in an outlier cluster"],
        BY_CLUSTER,
    )
    return _decided(decisions, kept, reasons)


def kept_poses(decisions: pd.DataFrame, joints: int) -> pd.DataFrame:
    """The rows that became pseudo-labels, with NaN for each joint that was not kept."""
    rows = decisions[decisions["decision"] != REJECTED]
    kept = stack(rows["kept"], joints).astype(bool)
    return with_poses(rows, np.where(kept[..., None], poses_of(rows, joints), np.nan))


def decision_of(kept: Array) -> Array:
    return np.select([kept.all(axis=1), kept.any(axis=1)], [ACCEPTED, PARTIAL], REJECTED)


def _decided(candidates: pd.DataFrame, kept: Array, reasons: Array) -> pd.DataFrame:
    subject = candidates["subject"].to_numpy(bool)
    kept, reasons = kept & subject[:, None], np.where(subject, reasons, _NO_SUBJECT)
    flags = as_column(kept, candidates)
    return candidates.assign(kept=flags, decision=decision_of(kept), reason=reasons)
