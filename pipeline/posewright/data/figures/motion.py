"""Bodies in three dimensions, posed by action.

The axes are the body's left, up and forward. A limb hangs straight down until it swings forward,
spreads sideways, and bends at the knee or elbow. Angles are in degrees.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from posewright.data.poses import Array

Limb = tuple[float, float, float]
"""Swing, spread and bend."""


@dataclass(frozen=True)
class Posture:
    arms: tuple[Limb, Limb]
    legs: tuple[Limb, Limb]
    lean: float = 0
    roll: float = 0


@dataclass(frozen=True)
class Body:
    joints: dict[str, Array]
    """(3,) each, as the camera sees it: right, up and towards the camera, in torso lengths."""
    forward: Array
    left: Array
    girth: float


def _running(t: float) -> Posture:
    swing = 100 * t - 50
    arms = ((-swing, 10, 90), (swing, 10, 90))
    return Posture(arms, ((swing + 10, 4, 90 - 70 * t), (10 - swing, 4, 20 + 70 * t)), lean=15)


def _jumping(t: float) -> Posture:
    arm, leg = (10, 40 + 125 * t, 15), (10, 8 + 30 * t, 20)
    return Posture((arm, arm), (leg, leg))


def _kicking(t: float) -> Posture:
    legs = ((130 * t - 30, 10, 90 - 80 * t), (0, 5, 15))
    return Posture(((-25, 45, 25), (45, 60, 30)), legs, lean=10 - 30 * t)


def _throwing(t: float) -> Posture:
    arms = ((220 - 150 * t, 25, 80 - 60 * t), (70 - 90 * t, 20, 50))
    return Posture(arms, ((-25, 8, 25), (35, 8, 35)), lean=35 * t - 10)


def _squatting(t: float) -> Posture:
    arm, leg = (50 + 50 * t, 12, 25), (35 + 55 * t, 22, 55 + 65 * t)
    return Posture((arm, arm), (leg, leg), lean=10 + 25 * t)


def _tumbling(t: float) -> Posture:
    arm, leg = (0, 145, 10), (5, 35, 15)
    return Posture((arm, arm), (leg, leg), roll=30 + 70 * t)


ACTIONS: dict[str, Callable[[float], Posture]] = {
    "running": _running,
    "jumping": _jumping,
    "kicking": _kicking,
    "throwing": _throwing,
    "squatting": _squatting,
    "tumbling": _tumbling,
}
"""The posture at each phase, from 0 to 1."""


def sample_body(action: str, rng: np.random.Generator) -> Body:
    """A body of any build, at any phase of `action`, leading with either side, seen from around."""
    posture, lead = ACTIONS[action](rng.random()), rng.choice([1, -1])
    shoulders, hips, arm, leg = np.array([0.33, 0.19, 0.56, 0.8]) * rng.uniform(0.85, 1.15, 4)
    trunk = _turn("YX", rng.normal(0, 12), posture.lean + rng.normal(0, 6))
    joints = {
        "neck": trunk.apply([0, 1.12, 0]),
        "head_top": trunk.apply([rng.normal(0, 0.06), 1.68, rng.normal(0.04, 0.06)]),
    }
    for side, sign, which in (("left", 1, int(lead < 0)), ("right", -1, int(lead > 0))):
        chains = [
            (
                ("shoulder", "elbow", "wrist"),
                trunk,
                [sign * shoulders, 1, 0],
                arm,
                posture.arms,
                -1,
            ),
            (
                ("hip", "knee", "ankle"),
                Rotation.identity(),
                [sign * hips, 0, 0],
                leg,
                posture.legs,
                1,
            ),
        ]
        for names, frame, root, length, limbs, bends in chains:
            swing, spread, bend = limbs[which] + rng.normal(0, [14, 9, 16])
            upper = frame * _turn("XZ", -swing, sign * spread)
            lower = upper * _turn("X", bends * abs(bend))
            bones = [frame.apply(root), *(bone.apply([0, -length, 0]) for bone in (upper, lower))]
            points = np.cumsum(bones, axis=0)
            joints |= {f"{side}_{name}": point for name, point in zip(names, points, strict=True)}
    yaw = rng.uniform(-80, 80) + 180 * (rng.random() < 0.1)
    camera = _turn("ZXY", lead * posture.roll + rng.normal(0, 6), rng.normal(5, 6), yaw)
    forward, left = (camera * trunk).apply([[0, 0, 1], [1, 0, 0]])
    seen = {name: camera.apply(point) for name, point in joints.items()}
    return Body(seen, forward, left, rng.uniform(0.8, 1.3))


def _turn(axes: str, *degrees: float) -> Rotation:
    return Rotation.from_euler(axes, degrees, degrees=True)
