"""Views: the squares that are cut from a sample's image and shown to the encoder.

A sample's *frame* is the smallest square around its box, with coordinates from -1 to 1. A view
is an affine map from the frame to another such square. View 0 is upright and view 1 its mirror
image. The next few are mild, and the rest are hard.
Each depends only on the sample's id and the view's number, so it is encoded once for all runs.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from posewright.data.poses import Array, Poses
from posewright.data.skeleton import Skeleton

PLAIN_VIEWS = 2
MILD_VIEWS = 4
_PADDING = (124, 116, 104)  # ImageNet's mean colour, which the encoder sees as zero


@dataclass(frozen=True)
class View:
    matrix: Array
    """(2, 3), from frame to view."""
    gain: Array
    """(3,) factor on each colour channel."""
    saturation: float = 1.0
    patch: Array | None = None
    """(left, top, side) of a square that is blanked out, as shares of the view's side."""
    tokens: Array | None = None
    """Which of the view's squares the encoder is shown, numbered by row; see `Lens`."""


PLAIN = View(np.eye(2, 3), np.ones(3))


def plan_views(sample: str, count: int, skeleton: Skeleton) -> list[View]:
    """The first `count` views of the sample with this hexadecimal id."""
    draws = np.random.default_rng(int(sample, 16)).uniform(-1, 1, (count, 13))
    return [_view(number, draws[number], skeleton.mirrors) for number in range(count)]


def pool_view_numbers(count: int) -> list[int]:
    """Two hard views come before the mild ones, on which a model only agrees with itself."""
    hard = range(MILD_VIEWS, MILD_VIEWS + 2)
    order = [*range(PLAIN_VIEWS), *hard, *range(PLAIN_VIEWS, MILD_VIEWS), *range(hard.stop, count)]
    return sorted(order[:count])


def averaged_views(wanted: int, in_pool: int) -> int:
    """How many of its first views a pose is proposed from. The pool has them all."""
    return sum(place == number for place, number in enumerate(pool_view_numbers(in_pool)[:wanted]))


def _view(number: int, draw: Array, may_mirror: bool) -> View:
    mirror = -1.0 if may_mirror and number % 2 else 1.0
    if number == 0 or (number == 1 and may_mirror):
        return View(np.array([[mirror, 0, 0], [0, 1, 0]]), np.ones(3))
    hard = number >= MILD_VIEWS
    degrees = (180 if draw[0] > 0.7 else 45) if hard else 15
    angle = np.radians(degrees * draw[1])
    zoom = np.exp(-0.05 + 0.18 * draw[2] if hard else 0.05 + 0.12 * draw[2])
    shift = (0.1 if hard else 0.04) * draw[3:5]
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    matrix = np.array([[mirror * cos, -sin, shift[0]], [mirror * sin, cos, shift[1]]])
    if not hard:
        return View(matrix, np.ones(3))
    patch = np.array([0.42, 0.42, 0.16]) + np.array([0.35, 0.45, 0.06]) * draw[10:13]
    gain = np.exp(0.25 * draw[5] + 0.12 * draw[6:9])
    return View(matrix, gain, 0.9 + 0.6 * draw[9], patch if draw[0] < 0 else None)


def _centre_and_radius(boxes: Array) -> tuple[Array, Array]:
    """Of the frames of (..., 4) boxes, shaped to broadcast over joints. Pixel 0 is at 0.5."""
    corner, opposite = boxes[..., None, :2], boxes[..., None, 2:]
    return (corner + opposite) / 2 - 0.5, (opposite - corner).max(axis=-1, keepdims=True) / 2


def to_frame(poses: Poses, boxes: Array) -> Poses:
    centre, radius = _centre_and_radius(boxes)
    return np.asarray((poses - centre) / radius)


def to_image(poses: Poses, boxes: Array) -> Poses:
    centre, radius = _centre_and_radius(boxes)
    return np.asarray(poses * radius + centre)


def to_view(poses: Poses, matrices: Array, skeleton: Skeleton) -> Poses:
    """Frame poses as seen in one view each: sides swap in a mirror, and what falls out is NaN."""
    seen = poses @ matrices[:, :, :2].transpose(0, 2, 1) + matrices[:, None, :, 2]
    seen = np.where(is_mirrored(matrices)[:, None, None], seen[:, skeleton.flip_order], seen)
    return np.asarray(np.where((np.abs(seen) <= 1).all(axis=-1, keepdims=True), seen, np.nan))


def is_mirrored(matrices: Array) -> Array:
    return np.asarray(np.linalg.det(matrices[..., :2]) < 0)


def render_views(image: Array, box: Array, views: list[View], size: int) -> Array:
    """(views, size, size, 3) bytes."""
    centre, radius = _centre_and_radius(box)
    shrink = np.ones(2)
    if radius.item() > 0.75 * size:  # warpAffine does not filter, so a large image would alias
        before = np.array(image.shape[1::-1])
        after = (before * size / (2 * radius.item())).round().clip(min=1).astype(int)
        image, shrink = cv2.resize(image, after, interpolation=cv2.INTER_AREA), after / before
    frame_to_pixels = np.column_stack(
        [np.diag(radius.item() * shrink), (centre[0] + 0.5) * shrink - 0.5]
    )
    pixels_to_view = np.array([[2 / size, 0, 1 / size - 1], [0, 2 / size, 1 / size - 1], [0, 0, 1]])
    rendered = []
    for view in views:
        view_to_frame = np.linalg.inv(np.vstack([view.matrix, [0, 0, 1]]))
        pixels = cv2.warpAffine(
            image,
            frame_to_pixels @ view_to_frame @ pixels_to_view,
            (size, size),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=_PADDING,
        )
        colour = view.saturation * np.eye(3) + (1 - view.saturation) / 3
        pixels = cv2.transform(pixels, view.gain[:, None] * colour)
        if view.patch is not None:
            left, top, side = (view.patch * size).astype(int)
            pixels[top : top + side, left : left + side] = _PADDING
        rendered.append(pixels)
    return np.stack(rendered)
