"""Following subjects through a video, and making their poses smooth in time."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from posewright.data.boxes import overlap, sides
from posewright.data.matching import assign
from posewright.data.poses import Array, Poses, positions_by

_SAME_SUBJECT = 0.3  # overlap of its boxes in two frames
_LOST = 0.5  # seconds
_WIDTH = 0.07  # seconds: the standard deviation of the smoothing's bell
_REACH = 8  # frames on each side
_JUMP = 0.06  # of the box's side, from the median of five frames


def follow(times: Array, boxes: Array) -> tuple[Array, Array]:
    """Each row's track, and its instance: the lowest number that was free when the track began.

    The rows are in order of time, with each frame's main subject first.
    """
    tracks, instances = np.empty(len(times), int), np.empty(len(times), int)
    alive: dict[int, int] = {}  # each instance's latest row
    for time, rows in positions_by(times).items():
        alive = {number: row for number, row in alive.items() if time - times[row] <= _LOST}
        latest = list(alive.values())
        gains = overlap(boxes[rows, None], boxes[latest])
        matches = assign(gains * (gains > _SAME_SUBJECT))
        if (matches < 0).all():  # a cut
            alive = {}
        for row, match in zip(rows, matches, strict=True):
            free = min(set(range(len(alive) + 1)) - alive.keys())
            tracks[row] = row if match < 0 else tracks[latest[match]]
            instances[row] = free if match < 0 else instances[latest[match]]
            alive[instances[row]] = row
    return tracks, instances


def smooth(times: Array, poses: Poses, confidence: Array, boxes: Array) -> Poses:
    """One track's poses, without lag: each joint follows a parabola through its neighbours in time.

    A joint counts by its confidence, and next to nothing where it jumps away for a frame or two.
    """
    around = sliding_window_view(np.pad(poses, [(2, 2), (0, 0), (0, 0)], "edge"), 5, axis=0)
    jumps = np.linalg.norm(poses - np.median(around, axis=-1), axis=-1) / sides(boxes)[:, None]
    trust = confidence.clip(min=0.01) * np.where(jumps > _JUMP, 1e-4, 1)
    rows, smoothed = np.arange(len(times)), np.empty_like(poses)
    for part in np.array_split(rows, 1 + len(rows) // 1000):
        near = part[:, None] + np.arange(-_REACH, _REACH + 1)
        inside, near = (near >= 0) & (near < len(rows)), near.clip(0, len(rows) - 1)
        offsets = (times[near] - times[part, None]) / _WIDTH
        weights = (inside * np.exp(-0.5 * offsets**2))[..., None] * trust[near]
        weights /= weights.sum(axis=1, keepdims=True)
        terms = offsets[..., None] ** np.arange(3)
        normal = np.einsum("tnj,tna,tnb->tjab", weights, terms, terms) + np.diag([0, 1e-3, 0.05])
        moments = np.einsum("tnj,tna,tnjd->tjad", weights, terms, poses[near])
        smoothed[part] = np.linalg.solve(normal, moments)[:, :, 0]
    return smoothed
