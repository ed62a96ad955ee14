"""Boxes: (..., 4) arrays of left, top, right and bottom, measured from the image's outer edge."""

from typing import TYPE_CHECKING

import numpy as np

from posewright.data.poses import BOX, Array, Poses

if TYPE_CHECKING:
    import pandas as pd

_LABEL_MARGIN = 0.1
_MIN_SIDE = 24  # pixels


def sides(boxes: Array) -> Array:
    """The longer side, which is that of the box's frame."""
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).max(axis=-1))


def areas(boxes: Array) -> Array:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).clip(min=0).prod(axis=-1))


def centres(boxes: Array) -> Array:
    return np.asarray((boxes[..., :2] + boxes[..., 2:]) / 2)


def around(centre: Array, size: Array) -> Array:
    """From (..., 2) centres, and sizes that broadcast to them."""
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def padded(boxes: Array, margin: float) -> Array:
    """Wider and taller by `margin` of the width and height on each side."""
    return around(centres(boxes), (boxes[..., 2:] - boxes[..., :2]) * (1 + 2 * margin))


def bounds(poses: Poses) -> Array:
    """The smallest box around the known joints."""
    corners = [end.reduce(poses, axis=-2, initial=np.nan) for end in (np.fmin, np.fmax)]
    return np.asarray(np.concatenate(corners, axis=-1) + 0.5)


def label_boxes(poses: Poses) -> Array:
    """About the boxes that would be drawn round the bodies with these joints."""
    boxes = padded(bounds(poses), _LABEL_MARGIN)
    return around(centres(boxes), (boxes[..., 2:] - boxes[..., :2]).clip(min=_MIN_SIDE))


def given_or_label_boxes(labelled: pd.DataFrame, poses: Poses) -> Array:
    return np.where(labelled[["boxed"]], labelled[BOX], label_boxes(poses))


def overlap(first: Array, second: Array) -> Array:
    """Intersection over union, of boxes that broadcast."""
    near, far = np.maximum(first, second)[..., :2], np.minimum(first, second)[..., 2:]
    shared = areas(np.concatenate([near, far], axis=-1))
    return np.asarray(shared / (areas(first) + areas(second) - shared).clip(min=1e-9))
