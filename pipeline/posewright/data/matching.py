"""Which of the subjects found in an image is which of the annotated ones."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from posewright.data.boxes import bounds, centres, label_boxes, overlap, sides
from posewright.data.poses import Array, Poses, known

_MIN_FRAMED = 0.85  # share of a pose's joints
_MIN_FILLED = 0.4  # of the frame's side


def match_boxes(poses: Poses, boxes: Array) -> Array:
    """For each pose, the index of a box of its own that frames it well, or -1."""
    offsets = poses[:, None] + 0.5 - centres(boxes)[:, None]
    reach = np.abs(offsets).max(axis=-1)
    framed = (reach <= sides(boxes)[:, None] / 2).sum(axis=-1) / known(poses).sum(axis=-1)[:, None]
    filled = sides(bounds(poses))[:, None] / sides(boxes)
    fits = (framed >= _MIN_FRAMED) & (filled >= _MIN_FILLED)
    return assign(fits * (1 + overlap(label_boxes(poses)[:, None], boxes)))


def match_poses(truth: Poses, predicted: Poses) -> Array:
    """For each true pose, the index of the predicted one that stands for it, or -1.

    The only true pose of an image takes the first, which is the main subject. Several take
    those that are nearest overall, so a subject that nobody labelled costs nothing.
    """
    if len(truth) == 1:
        return np.array([0 if len(predicted) else -1])
    errors = np.linalg.norm(truth[:, None] - predicted, axis=-1)
    relative = errors / sides(label_boxes(truth))[:, None, None]
    return assign(
        np.nansum(1 / (1 + (10 * relative) ** 2), axis=-1)
        / known(truth).sum(axis=-1).clip(min=1)[:, None]
    )


def assign(gains: Array) -> Array:
    """For each row, a column of its own with a gain above 0, or -1; for the most gain in all."""
    rows, columns = linear_sum_assignment(gains, maximize=True)
    matches = np.full(len(gains), -1)
    gaining = gains[rows, columns] > 0
    matches[rows[gaining]] = columns[gaining]
    return matches
