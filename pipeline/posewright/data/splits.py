"""Which role an image has, which samples validate, and where backgrounds come from."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import combinations

import numpy as np
import pandas as pd

from posewright.data.poses import BOX, Array, poses_of
from posewright.data.roles import POOL_ROLES, ROLES
from posewright.data.skeleton import Skeleton

VALIDATION_SHARE = 0.1
_OVERSHOOT = 1.5  # of that share, to take a video or an image whole
_CLEARANCE = 0.1  # between a background and any limb, as a share of the subject's size
_MIN_BACKGROUND = 12  # pixels


def sample_id(image: str, box: Collection[float], number: int = 0) -> str:
    """From the hash of the image's bytes and the subject's given box, and never from a label.

    A subject without a box has the whole image's, and `number` tells it from the others.
    """
    text = f"{image} {[float(side) for side in box]}" + f" {number}" * bool(number)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def choose_validation(
    labelled: pd.DataFrame, fresh: pd.Series[bool], *, videos: bool
) -> pd.Series[bool]:
    """The `validation` column, with `fresh` rows of the lowest ids making it a tenth of all.

    An image, and with `videos` a video, goes to one side whole. Only where a single video has
    most of the labels do its last frames validate. No sample ever leaves validation, and none
    that has been trained on joins it, unless there would be none.
    """
    group = labelled["video"].fillna(labelled["image"]) if videos else labelled["image"]
    before = labelled["validation"].astype(float).mask(fresh)
    side = before.groupby(group).transform("mean")  # NaN for a group that is all new
    whole, free = side == 1, side.isna()
    if not (before.any() or free.any()):
        free = ~free
    total = len(labelled)
    wanted, held = min(math.ceil(total * VALIDATION_SHARE), total - 1), int(whole.sum())
    sizes = Counter(group[free][labelled["sample"][free].sort_values().index])
    chosen = []
    for name, size in sizes.items():
        if held < wanted and held + size <= min(_OVERSHOOT * wanted, total - 1):
            chosen.append(name)
            held += size
    if not held and min(sizes.values(), default=total) <= total / 2:
        chosen.append(min(sizes, key=sizes.__getitem__))
    held_out = before.groupby(labelled["image"]).transform("max") == 1
    if held or chosen:
        return whole | held_out | group.isin(chosen)
    last = labelled[(fresh | free) & ~held_out].sort_values(["frame", "sample"], ascending=False)
    images = last["image"].head(max(0, wanted - int(held_out.sum())))
    enlarged = held_out | labelled["image"].isin(images)
    return held_out if enlarged.all() else enlarged


def held_out_quarter(groups: pd.Series[str], actions: pd.Series[str]) -> pd.Series[bool]:
    """About a quarter of each action, in whole groups. No action is left without the rest."""
    totals, held, chosen = Counter(actions), Counter[str](), set()
    members: dict[str, Counter[str]] = defaultdict(Counter)
    for group, action in zip(groups, actions, strict=True):
        members[group][action] += 1
    for group in sorted(members, key=lambda name: hashlib.sha256(name.encode()).digest()):
        own = members[group]
        before, size = sum(held[action] for action in own), own.total()
        nearer = before + size / 2 < sum(totals[action] for action in own) / 4
        if (nearer or not before) and all(held[a] + own[a] < totals[a] for a in own):
            held += own
            chosen.add(group)
    return groups.isin(chosen)


def one_role_each(entries: pd.DataFrame) -> pd.DataFrame:
    """One row per sample, in order of id. Of an image's roles, the first in `ROLES` holds."""
    rank = entries["role"].map(ROLES.index)
    ranked = entries.loc[rank.sort_values(kind="stable").index]
    tags = ranked.groupby("image")[["action", "action_by"]].transform("first")
    tags = tags.where(ranked["role"].isin(["labelled", "weak"]))
    samples = ranked.assign(action=tags["action"], action_by=tags["action_by"])
    samples = samples[samples["role"] == samples.groupby("image")["role"].transform("first")]
    searched = ~samples["boxed"].astype(bool) & samples["role"].isin(POOL_ROLES)
    samples = samples[~searched | ~samples["image"].isin(samples["image"][samples["boxed"]])]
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
