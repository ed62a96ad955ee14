"""Candidate poses: the best combinations of the local maxima of all stages' heatmaps."""

import numpy as np

from posewright.data.poses import Array, Poses
from posewright.models.heatmaps import PEAK_RADIUS, Peaks
from posewright.models.tree import Springs

_FLOOR = 1e-12


def search(
    peaks: Peaks, min_peak: float, limit: int, springs: Springs | None = None
) -> tuple[Poses, Array]:
    """One sample's candidates, best first, from its (stages, joints, peaks) maxima.

    Returns (candidates, joints, 2) points and (candidates, joints) probabilities. A pose's score
    is a product over its joints, so a beam as wide as `limit` finds exactly the best `limit` of
    all combinations, at a cost that is linear in the number of joints. With `springs`, the
    tree searches.
    """
    if springs:
        points, probability = peaks.points[-1], peaks.probability[-1]
        chosen = np.arange(len(points)), springs.search(points, probability, min_peak, limit)
        return points[chosen], probability[chosen].clip(min=_FLOOR)
    points, probability = np.empty((1, 0, 2)), np.empty((1, 0))
    for joint in range(peaks.points.shape[1]):
        options, chances = _distinct(peaks.points[:, joint], peaks.probability[:, joint], min_peak)
        scores = np.log(probability).sum(axis=1)[:, None] + np.log(chances)
        best = np.argsort(-scores, axis=None, kind="stable")[:limit]
        kept, taken = np.unravel_index(best, scores.shape)
        points = np.concatenate([points[kept], options[taken, None]], axis=1)
        probability = np.concatenate([probability[kept], chances[taken, None]], axis=1)
    return points, probability


def _distinct(points: Array, probability: Array, min_peak: float) -> tuple[Array, Array]:
    """One joint's (stages, peaks) maxima as a list. Where stages agree, the later one speaks."""
    points, probability = points[::-1].reshape(-1, 2), probability[::-1].ravel()
    apart = np.linalg.norm(points[:, None] - points, axis=-1) > PEAK_RADIUS
    kept = [0]
    for peak in np.flatnonzero((probability >= min_peak) & (probability > 0)):
        if apart[peak, kept].all():
            kept.append(int(peak))
    # An earlier stage may add alternatives, but never overrules the model's own answer.
    return points[kept], probability[kept].clip(max=probability[0]).clip(min=_FLOOR)


def pose_scores(probability: Array) -> Array:
    """(candidates,) the geometric mean of the joints' probabilities."""
    return np.asarray(np.exp(np.log(probability).mean(axis=-1)))
