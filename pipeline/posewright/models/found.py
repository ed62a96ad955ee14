"""Where an image's subjects are, and how sure that is."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from posewright.data.poses import Array
from posewright.errors import UserError

UNSURE, ASSUMED, UNSEEN = 0.45, 0.45, 0.55
"""Doubts. On backgrounds, a model mostly has 0.15 to 0.45 of its usual confidence."""


class Found(NamedTuple):
    boxes: Array
    """(subjects, 4), the main subject first."""
    doubt: Array
    """(subjects,) the share of a model's usual confidence that a pose needs, to show a subject."""

    @classmethod
    def whole(cls, image: Array, doubt: float = ASSUMED) -> Self:
        return cls(np.array([[0.0, 0.0, *image.shape[1::-1]]]), np.array([doubt]))

    @classmethod
    def given(cls, boxes: ArrayLike) -> Self:
        rows = np.array(boxes, np.float64)
        if rows.size % 4 or not ((rows := rows.reshape(-1, 4))[:, 2:] > rows[:, :2]).all():
            raise UserError(
                "boxes needs, for each image, None or rows of left, top, right and bottom."
            )
        return cls(rows, np.zeros(len(rows)))
