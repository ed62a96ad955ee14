"""The precision of pseudo-labels without any truth: by the reviews of a random sample."""

from dataclasses import dataclass

import numpy as np

from posewright.audit.catalog import Catalog
from posewright.audit.gallery import cards, holding
from posewright.audit.samples import skeleton_of
from posewright.evaluation.intervals import share_interval
from posewright.evaluation.metrics import joint_hits
from posewright.store.reviews import Reviews

_AHEAD = 20


@dataclass(frozen=True)
class SpotCheck:
    """Precisions are in percent, of the kept joints by PCK@0.2; None until a pose is checked."""

    checked: int
    of: int
    joints: int
    precision: float | None
    low: float | None
    """With `high`, the 95% interval."""
    high: float | None
    next: list[str]
    """The samples to check next, in order."""


def spot_check(catalog: Catalog) -> SpotCheck:
    """The last round's pseudo-labels stand in a fixed random order.

    Only the unbroken run of verdicts at its start counts, so nobody can choose what is counted.
    """
    order = catalog.rows(
        f"""
        select sample {holding(catalog)} and decision != 'rejected' and reviewer is null
        order by md5(sample || selector)
        """
    )
    samples, reviews, edits = [row["sample"] for row in order], Reviews(catalog.root), []
    for sample in samples:
        review = reviews.read(sample)
        if not review or review.edits[-1].verdict == "corrected":
            break
        edits.append(review.edits[-1])
    waiting = samples[len(edits) :][:_AHEAD]
    if not edits:
        return SpotCheck(0, len(samples), 0, None, None, None, waiting)
    skeleton, checked = skeleton_of(catalog), cards(catalog, samples[: len(edits)])
    labels = np.array([card["keypoints"] for card in checked], float)
    kept = np.array([card["kept"] for card in checked])
    truth = np.array(
        [[edit.joints.get(joint) or (np.nan,) * 2 for joint in skeleton.joints] for edit in edits]
    )
    # Without a reference length, a joint is right only if the person left it where it was.
    unmoved = np.linalg.norm(labels - truth, axis=-1) < 0.5
    right = (((joint_hits(labels, truth, skeleton) == 1) | unmoved) & kept).sum(axis=1)
    shares = (round(100 * share, 1) for share in share_interval(right, kept.sum(axis=1)))
    precision, low, high = shares
    return SpotCheck(len(edits), len(samples), int(kept.sum()), precision, low, high, waiting)
