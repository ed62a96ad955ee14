"""The pose representation of Ukita and Uematsu: relations between joints, and HOG around them."""

import math
from functools import cache, reduce
from itertools import combinations, islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from posewright.data.poses import Array, Poses, known
from posewright.models.views import PLAIN, render_views, to_frame

MAX_TRIPLES = 1200
"""A skeleton of more than 20 joints uses an evenly spaced choice of its triples."""
AT_ONCE = 5000
"""The features of no more poses than this are in memory together."""
_HOG_VIEW, _HOG_CELL, _WINDOW_CELLS, _ORIENTATIONS = 144, 8, 3, 9


def relations(poses: Poses) -> tuple[Array, Array, Array]:
    """Distances and orientations of all pairs, and the inner angles of all triples, in radians.

    That is 91, 91 and 1092 columns for 14 joints. Distances are relative to the pose's mean one.
    """
    (first, second), triples = _choices(poses.shape[1])
    points = (poses[..., 0] + 1j * poses[..., 1]).astype(np.complex64)
    spans = points[:, second] - points[:, first]
    lengths = np.abs(spans)
    count = np.isfinite(lengths).sum(axis=1, keepdims=True).clip(min=1)
    size = np.nansum(lengths, axis=1, keepdims=True) / count.astype(np.float32)
    corner, left, right = np.concatenate([np.roll(triples, turn, axis=1) for turn in range(3)]).T
    turns = (points[:, left] - points[:, corner]) * np.conj(points[:, right] - points[:, corner])
    return lengths / size.clip(min=1e-6), np.angle(spans), np.abs(np.angle(turns))


def circular_relations(poses: Poses) -> Array:
    """With orientations as sine and cosine, so that pi and -pi are close."""
    distances, orientations, angles = relations(poses)
    return np.hstack([distances, np.sin(orientations), np.cos(orientations), angles])


def strangeness(poses: Poses, usual: Poses) -> Array:
    """(poses, joints, 3): how unusual each joint's distances, orientations and angles are."""
    joints = poses.shape[1]
    pairs, triples = _choices(joints)

    def related(some: Poses) -> tuple[Array, ...]:
        distances, orientations, angles = relations(some)
        return distances, np.exp(1j * orientations), angles

    seen = related(usual[:: 1 + len(usual) // AT_ONCE])
    means = [_mean(kind) for kind in seen]
    spreads = [_mean(np.abs(kind - mean)) + 0.05 for kind, mean in zip(seen, means, strict=True)]
    members = (pairs.T, pairs.T, np.tile(triples, (3, 1)))
    takes_part = [(involved[..., None] == np.arange(joints)).any(axis=1) for involved in members]
    signs = np.empty((len(poses), joints, 3))
    for start in range(0, len(poses), AT_ONCE):
        for kind, own in enumerate(related(poses[start : start + AT_ONCE])):
            summed = (np.abs(own - means[kind]) / spreads[kind]) @ takes_part[kind]
            signs[start : start + AT_ONCE, :, kind] = summed / takes_part[kind].sum(0).clip(min=1)
    return np.log1p(signs)


def _mean(values: Array) -> Array:
    """Of each column's known values, or 0."""
    return np.asarray(np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(min=1))


@cache
def _choices(joints: int) -> tuple[Array, Array]:
    """(2, pairs) and (triples, 3)."""
    pairs = np.array(list(combinations(range(joints), 2)), dtype=int).reshape(-1, 2).T
    stride = 1 + math.comb(joints, 3) // MAX_TRIPLES
    triples = list(islice(combinations(range(joints), 3), 0, None, stride))
    return pairs, np.array(triples, dtype=int).reshape(-1, 3)


def hog(square: Array, rows: Array, columns: Array) -> Array:
    """(..., 81) blocks at these places, with the L2-Hys norm: scikit-image's, without its loops."""
    colours = square.transpose(2, 0, 1).astype(np.float32, order="C")
    down, across = np.zeros((2, *colours.shape), np.float32)
    down[:, 1:-1] = colours[:, 2:] - colours[:, :-2]
    across[:, :, 1:-1] = colours[:, :, 2:] - colours[:, :, :-2]
    gradients = np.stack([down**2 + across**2, down, across], axis=1)
    energy, down, across = reduce(lambda a, b: np.where(b[0] > a[0], b, a), gradients)
    bins = np.floor(np.degrees(np.arctan2(down, across, dtype=float)) / (180 / _ORIENTATIONS))
    cell, count = np.arange(len(square)) // _HOG_CELL, len(square) // _HOG_CELL
    places = (cell[:, None] * count + cell) * _ORIENTATIONS + bins.astype(int) % _ORIENTATIONS
    votes = np.bincount(places.ravel(), np.sqrt(energy).ravel(), count**2 * _ORIENTATIONS)
    cells = votes.astype(np.float32).reshape(count, count, -1) / _HOG_CELL**2
    blocks = sliding_window_view(cells, (_WINDOW_CELLS, _WINDOW_CELLS, _ORIENTATIONS))
    chosen = blocks[rows, columns, 0]
    return _unit(_unit(chosen.reshape(*chosen.shape[:-3], -1)).clip(max=0.2))


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True) + 1e-10))


def part_windows(image: Array, box: Array, poses: Poses) -> Array:
    """(poses, joints * 81) HOG of a window, a sixth of the frame wide, around each joint.

    As in a part model, HOG is computed once for the image and windows snap to its cells.
    """
    cells = (np.nan_to_num(to_frame(poses, box)) + 1) / 2 * _HOG_VIEW // _HOG_CELL
    block = (cells.astype(int) - _WINDOW_CELLS // 2).clip(0, _HOG_VIEW // _HOG_CELL - _WINDOW_CELLS)
    windows = hog(render_views(image, box, [PLAIN], _HOG_VIEW)[0], block[..., 1], block[..., 0])
    windows[~known(poses)] = np.nan
    return np.asarray(windows.reshape(len(poses), -1))


def pose_features(image: Array, box: Array, poses: Poses, *, circular: bool = False) -> Array:
    """(poses, features) for poses in one image; NaN where a joint is missing."""
    related = [circular_relations(poses)] if circular else relations(poses)
    return np.hstack([*related, part_windows(image, box, poses)])
