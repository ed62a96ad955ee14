"""Which samples validate, which role a sample has, and where backgrounds come from."""

import hashlib
import math
from collections.abc import Collection
from itertools import combinations

import numpy as np
import pandas as pd

from posewright.data.poses import BOX, Array, poses_of
from posewright.data.roles import ROLES
from posewright.data.skeleton import Skeleton

VALIDATION_SHARE = 0.1
_CLEARANCE = 0.1  # between a background and any limb, as a share of the subject's size
_MIN_BACKGROUND = 12  # pixels


def sample_id(image: str, box: Collection[float]) -> str:
    """From the hash of the image's bytes and the subject's box, and never from a label."""
    return hashlib.sha256(f"{image} {[float(side) for side in box]}".encode()).hexdigest()[:16]


def choose_validation(new: Collection[str], labelled: int, held_out: int) -> list[str]:
    """The lowest ids among the `new` labelled samples that make validation a tenth of all.

    Earlier samples never change sides: models have been trained, or judged, on them.
    """
    wanted = min(math.ceil(labelled * VALIDATION_SHARE), labelled - 1)
    return sorted(new)[: max(0, wanted - held_out)]


def one_role_each(entries: pd.DataFrame) -> pd.DataFrame:
    """One row per sample, in order of id. Of several roles, the first in `ROLES` holds."""
    ranked = entries.sort_values("role", key=lambda roles: roles.map(ROLES.index), kind="stable")
    tags = ranked.groupby("sample")[["action", "action_by"]].transform("first")
    tags = tags.where(ranked["role"].isin(["labelled", "weak"]))
    samples = ranked.assign(action=tags["action"], action_by=tags["action_by"])
    return samples.drop_duplicates("sample").sort_values("sample", ignore_index=True)


def overlaps(splits: dict[str, pd.DataFrame]) -> list[str]:
    """A sentence for each two splits that share an image."""
    found = []
    for (name, rows), (other, other_rows) in combinations(splits.items(), 2):
        shared = rows["source"][rows["image"].isin(other_rows["image"])]
        if len(shared):
            found.append(f"{name} and {other} share {len(shared)} images, such as {shared.iloc[0]}")
    return found


def backgrounds_from(labelled: pd.DataFrame, skeleton: Skeleton) -> pd.DataFrame:
    """The largest square of each labelled image that is clear of its subject, largest first."""
    poses = poses_of(labelled, len(skeleton.joints))
    sizes = labelled[["width", "height"]].to_numpy()
    squares = [_clear_square(pose, size, skeleton) for pose, size in zip(poses, sizes, strict=True)]
    boxes = np.array(squares).reshape(-1, 4)
    rows = labelled.assign(role="background", action=None, action_by=None, x=None, y=None)
    rows[BOX] = boxes
    rows["sample"] = [sample_id(*pair) for pair in zip(rows["image"], boxes, strict=True)]
    sides = boxes[:, 2] - boxes[:, 0]
    return rows.iloc[np.argsort(-sides, kind="stable")[: (sides >= _MIN_BACKGROUND).sum()]]


def _clear_square(pose: Array, size: Array, skeleton: Skeleton) -> Array:
    along = np.linspace(0, 1, 8)[:, None]
    body = np.concatenate(
        [pose, *(pose[a] + along * (pose[b] - pose[a]) for a, b in skeleton.limbs)]
    )
    body = body[np.isfinite(body).all(axis=1)] + 0.5
    grid = np.linspace(0, 1, 25)
    centres = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2) * size
    to_body = np.abs(centres[:, None] - body).max(axis=-1).min(axis=-1)
    to_edge = np.minimum(centres, size - centres).min(axis=-1)
    radii = np.minimum(to_body - _CLEARANCE * np.ptp(body, axis=0).max(), to_edge)
    centre, radius = centres[radii.argmax()], radii.max()
    return np.concatenate([centre - radius, centre + radius])
