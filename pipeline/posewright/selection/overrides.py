"""Reviews outrank the selector, joint by joint.

A table of reviews has the sample's columns, `verdict`, `reviewer`, `reviewed_at`, and for each
joint `x`, `y` and whether it is `settled`. A settled joint without a position is not trained on.
"""

import numpy as np
import pandas as pd

from posewright.data.poses import Array, Poses, as_column, known, poses_of, stack, with_poses
from posewright.selection.decisions import REJECTED, decision_of


def reviewed_labels(labels: pd.DataFrame, reviews: pd.DataFrame, joints: int) -> pd.DataFrame:
    """The rows of `reviews`, each with what is left of its sample's pseudo-label, if anything."""
    places = pd.Index(labels["sample"]).get_indexer(pd.Index(reviews["sample"]))
    given = np.concatenate([poses_of(labels, joints), np.full((1, joints, 2), np.nan)])[places]
    settled, placed = _joints(reviews, joints)
    poses = np.where(settled[..., None], placed, given)
    return with_poses(reviews, poses).iloc[np.flatnonzero(known(poses).any(axis=1))]


def with_reviews(decisions: pd.DataFrame, reviews: pd.DataFrame, joints: int) -> pd.DataFrame:
    """A review gets a row of its own, which holds in place of the selector's."""
    overruled = (decisions["best"] & decisions["sample"].isin(reviews["sample"])).to_numpy()
    rows = decisions[overruled]
    own = reviews.set_index("sample").loc[rows["sample"]].set_index(rows.index)
    settled, placed = _joints(own, joints)
    kept = np.where(settled, known(placed), stack(rows["kept"], joints).astype(bool))
    poses = np.where(known(placed)[..., None], placed, poses_of(rows, joints))
    probability = np.where(settled, kept, stack(rows["probability"], joints))
    rulings = with_poses(rows, poses).assign(
        kept=as_column(kept, rows),
        probability=as_column(probability, rows),
        calibrated=False,
        decision=decision_of(kept),
        reason=[f"{verdict} in a review" for verdict in own["verdict"]],
        reviewer=own["reviewer"],
        reviewed_at=own["reviewed_at"],
    )
    outranked = rows.assign(
        best=False,
        kept=as_column(np.zeros_like(kept), rows),
        decision=REJECTED,
        reason=[f"a review outranks the selector: {reason}" for reason in rows["reason"]],
    )
    parts = [part for part in (decisions[~overruled], outranked, rulings) if len(part)]
    return pd.concat(parts, ignore_index=True).reindex(columns=rulings.columns)


def _joints(reviews: pd.DataFrame, joints: int) -> tuple[Array, Poses]:
    return stack(reviews["settled"], joints).astype(bool), poses_of(reviews, joints)
