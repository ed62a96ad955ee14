"""Encoding only the part of a view that shows the subject.

A standing person fills under half of a square, and the encoder's time goes by the token. So each
view is zoomed until the subject's box takes a fixed number of tokens, and only those are encoded.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posewright.data.boxes import sides
from posewright.data.poses import Array
from posewright.data.skeleton import Skeleton
from posewright.models.views import View, plan_views

_MARGIN = 0.08  # around the box, in frame coordinates
_USUAL_ZOOM = 0.83  # leaves room for a slimmer subject, and for turning
_STEP = 16  # tokens; so that a few more labels seldom change their number, and void the cache


@dataclass(frozen=True)
class Lens:
    grid: int
    """Tokens along the side of a view."""
    tokens: int
    """How many of them are encoded."""

    @classmethod
    def choose(cls, tokens: int | str, boxes: Array, grid: int) -> Self:
        """With `tokens` as "auto", it takes as many as the usual one of `boxes` covers."""
        if isinstance(tokens, int):
            return cls(grid, min(grid**2, tokens))
        needed = np.median((halves(boxes) + _MARGIN).prod(axis=-1)) * (_USUAL_ZOOM * grid) ** 2
        return cls(grid, min(grid**2, _STEP * math.ceil(needed / _STEP)))

    def views(self, sample: str, box: Array, numbers: range, skeleton: Skeleton) -> list[View]:
        half = halves(box)
        room = self.tokens / self.grid**2 / (half + _MARGIN).prod()
        zoom = min(1 / (1 + _MARGIN / 2), math.sqrt(room))
        plan = plan_views(sample, numbers.stop, skeleton)
        return [self._fit(plan[number], half, zoom) for number in numbers]

    def _fit(self, view: View, half: Array, zoom: float) -> View:
        matrix, patch = view.matrix * zoom, view.patch
        centres = token_centres(np.arange(self.grid**2), self.grid)
        # The tokens follow only half of the shift, so the subject also moves among them.
        in_frame = (centres - matrix[:, 2] / 2) @ np.linalg.inv(matrix[:, :2]).T
        nearest = np.argsort((np.abs(in_frame) - half).max(axis=1).round(9), kind="stable")
        if patch is not None:
            side = patch[2] * zoom
            middle = 0.5 + (patch[:2] + patch[2] / 2 - 0.5) * zoom * half
            patch = np.append((middle - side / 2).clip(min=0), side)
        return replace(view, matrix=matrix, patch=patch, tokens=np.sort(nearest[: self.tokens]))


def token_centres(tokens: Array, grid: int) -> Array:
    """(..., 2) in the view's coordinates."""
    return np.asarray((2 * np.stack([tokens % grid, tokens // grid], axis=-1) + 1) / grid - 1)


def halves(boxes: Array) -> Array:
    """(..., 2) half the width and height, in frame coordinates."""
    extent, side = boxes[..., 2:] - boxes[..., :2], sides(boxes)[..., None]
    return np.asarray(extent / side)
