"""Painting a body, in clothes, among clutter and partly hidden."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from posewright.data.figures.motion import Body
from posewright.data.formats.human import LSP
from posewright.data.poses import Array

SIZE = 160
_SKINS = np.array([[250, 215, 185], [225, 170, 125], [175, 120, 80], [110, 70, 45]])

Stroke = tuple[float, Callable[[], object]]
"""Its nearness to the camera, and what paints it."""


def draw_scene(body: Body, rng: np.random.Generator) -> tuple[Array, Array]:
    """A (SIZE, SIZE, 3) image, and the (14, 2) pose in it, in the order of LSP's joints."""
    flat = np.array([body.joints[name][:2] * [1, -1] for name in LSP.joints])
    scale = SIZE * rng.uniform(0.6, 0.82) / np.ptp(flat, axis=0).max()
    middle = (flat.min(axis=0) + flat.max(axis=0)) / 2
    origin = SIZE * rng.uniform(0.45, 0.55, 2) - scale * middle
    canvas = _Canvas(_backdrop(rng), origin, scale)
    for _, paint in sorted(_figure(canvas, body, rng), key=lambda stroke: stroke[0]):
        paint()
    pose = origin + scale * flat
    for joint in rng.choice(len(pose), rng.integers(0, 3)):
        _clutter(canvas.image, pose[joint] + rng.normal(0, 6, 2), 0.6, rng)
    noisy = cv2.GaussianBlur(canvas.image, (0, 0), rng.uniform(0.4, 0.9)) + rng.normal(
        0, rng.uniform(1, 6), canvas.image.shape
    )
    return noisy.clip(0, 255).astype(np.uint8), pose


class _Canvas:
    def __init__(self, image: Array, origin: Array, scale: float) -> None:
        self.image, self._origin, self._scale = image, origin, scale

    def rod(self, start: Array, end: Array, width: float, colour: Array) -> None:
        """A rounded bar, darker at its rim so that it stands out from what lies behind it."""
        for share, light in ((1, 0.65), (0.7, 1)):
            thickness = max(1, round(width * share * self._scale))
            ends = self._pixel(start), self._pixel(end)
            cv2.line(self.image, *ends, (light * colour).tolist(), thickness, cv2.LINE_AA)

    def panel(self, corners: list[Array], colour: Array) -> None:
        hull = cv2.convexHull(np.array([self._pixel(corner) for corner in corners]))
        cv2.fillConvexPoly(self.image, hull, colour.tolist(), cv2.LINE_AA)

    def _pixel(self, point: Array) -> tuple[int, int]:
        x, y = self._origin + self._scale * point[:2] * [1, -1]
        return round(x), round(y)


def _figure(canvas: _Canvas, body: Body, rng: np.random.Generator) -> list[Stroke]:
    at, girth = body.joints, body.girth
    skin = _SKINS[rng.integers(len(_SKINS))] * rng.uniform(0.9, 1.02)
    shirt, trousers, shoes, stripe = rng.uniform(10, 250, (4, 3))
    upper_arm, forearm = [(shirt, shirt), (shirt, skin), (skin, skin)][rng.integers(3)]
    shin = trousers if rng.random() < 0.5 else skin
    strokes: list[Stroke] = []

    def rod(start: Array, end: Array, width: float, colour: Array, nearer: float = 0) -> None:
        paint = partial(canvas.rod, start, end, width, colour)
        strokes.append(((start[2] + end[2]) / 2 + nearer, paint))

    for side in ("left", "right"):
        shoulder, elbow, wrist, hip, knee, ankle = (
            at[f"{side}_{name}"] for name in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        )
        rod(shoulder, elbow, 0.2 * girth, upper_arm)
        rod(elbow, wrist, 0.16 * girth, forearm)
        rod(wrist, wrist + 0.2 * (wrist - elbow), 0.17, skin, 0.1)
        rod(hip, knee, 0.29 * girth, trousers, -0.1)
        rod(knee, ankle, 0.21 * girth, shin)
        rod(ankle, ankle + 0.25 * body.forward, 0.19, shoes, 0.3)

    corners = [at[f"{side}_{name}"] for side in ("left", "right") for name in ("shoulder", "hip")]
    chest, pelvis = (corners[0] + corners[2]) / 2, (corners[1] + corners[3]) / 2
    hull = [corner + depth * girth * body.forward for corner in corners for depth in (-0.2, 0.2)]
    strokes.append(((chest[2] + pelvis[2]) / 2, partial(canvas.panel, hull, shirt)))
    if body.forward[2] > 0:  # only the front of a shirt has a print
        front = 0.15 * body.forward
        rod(0.85 * chest + 0.15 * pelvis + front, (chest + pelvis) / 2 + front, 0.14, stripe, 0.1)

    up = at["head_top"] - at["neck"]
    head = at["neck"] + 0.58 * up
    rod(chest, head, 0.17, skin, -0.1)
    hair = head + 0.12 * up - 0.05 * body.forward
    rod(hair, hair, 0.47, rng.uniform(0.1, 1) * np.array([150, 105, 55]))
    face = head - 0.08 * up + 0.05 * body.forward
    rod(face, face, 0.41, skin)
    for sideways in (-0.08, 0.08):
        eye = head + 0.19 * body.forward + sideways * body.left
        rod(eye, eye, 0.06, np.zeros(3))
    return strokes


def _backdrop(rng: np.random.Generator) -> Array:
    patches = rng.uniform(60, 220, 3) + rng.normal(0, 35, (4, 4, 3))
    image = cv2.resize(patches, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)
    image = image.clip(0, 255).astype(np.uint8)
    for centre in rng.uniform(0, SIZE, (rng.integers(6, 20), 2)):
        _clutter(image, centre, 1, rng)
    return image


def _clutter(image: Array, centre: Array, size: float, rng: np.random.Generator) -> None:
    """A box, a ball, or a bent bar that could be a limb."""
    colour, kind = rng.uniform(10, 250, 3).tolist(), rng.integers(3)
    points = (centre + size * rng.normal(0, 18, (3, 2)) * [[1], [0], [1]]).astype(np.int32)
    if kind == 0:
        cv2.rectangle(image, points[0].tolist(), points[1].tolist(), colour, -1)
    elif kind == 1:
        cv2.circle(
            image, points[1].tolist(), int(size * rng.uniform(6, 16)), colour, -1, cv2.LINE_AA
        )
    else:
        cv2.polylines(image, [points], False, colour, int(rng.integers(3, 9)), cv2.LINE_AA)
