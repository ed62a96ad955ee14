"""One sample as its page shows it, and a person's verdict on it."""

import getpass
from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from posewright.audit.catalog import Catalog, literal
from posewright.audit.gallery import cards, with_review
from posewright.audit.lineage import explain, with_keypoints
from posewright.data.poses import BOX, Poses, poses_of
from posewright.data.roles import POOL_ROLES
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError
from posewright.evaluation.metrics import shape_distances
from posewright.store.files import last_change
from posewright.store.layout import SKELETON
from posewright.store.reviews import Edit, Reviews, first_problem
from posewright.store.summary import Rows, plain
from posewright.store.versioning import git

_NEAREST = 6

Joints = Mapping[str, tuple[float, float] | None]


class UnknownSampleError(UserError):
    pass


def skeleton_of(catalog: Catalog) -> Skeleton:
    if not (file := catalog.output("samples") / SKELETON).exists():
        raise UserError("The project has not run yet, so there is nothing to review.")
    return Skeleton.read(file)


def describe(catalog: Catalog, sample: str) -> dict[str, Any]:
    """Its `lineage`, its `card` to draw, and the `nearest` labelled poses."""
    row, skeleton = _row(catalog, sample), skeleton_of(catalog)
    card = next(iter(cards(catalog, [sample])), None) or with_review(catalog, with_keypoints(row))
    pose = np.array(card["keypoints"], float).reshape(-1, 2)
    nearest = _nearest(catalog, sample, pose) if len(pose) == len(skeleton.joints) else []
    lineage = asdict(explain(catalog, sample))
    editable = row["role"] in POOL_ROLES and len(pose) == len(skeleton.joints)
    return dict(plain({"card": card, "editable": editable, "lineage": lineage, "nearest": nearest}))


def review(
    catalog: Catalog,
    sample: str,
    verdict: str,
    joints: Joints | None = None,
    author: str | None = None,
    revision: str | None = None,
) -> None:
    """To accept without `joints` is to accept the last round's pose, with any corrections."""
    row, skeleton = _row(catalog, sample), skeleton_of(catalog)
    if row["role"] not in POOL_ROLES:
        raise UserError(f"{row['source']}: is {row['role']}. Only the pool's samples are reviewed.")
    if verdict == "accepted" and joints is None:
        for card in cards(catalog, [sample]):
            settled = card["review"]["joints"] if card["review"] else {}
            joints = dict(zip(skeleton.joints, card["keypoints"], strict=False)) | settled
    named = {} if verdict == "rejected" else dict(joints or {})
    places = skeleton.find(list(named))
    if None in places:
        unknown = list(named)[places.index(None)]
        raise UserError(f"{unknown!r} is none of the joints {', '.join(skeleton.joints)}.")
    if verdict != "rejected" and not named:
        raise UserError(f"{row['source']}: a review that does not reject it needs joints.")
    points = {skeleton.joints[at or 0]: xy for at, xy in zip(places, named.values(), strict=True)}
    points = (dict.fromkeys(skeleton.joints) if verdict == "accepted" else {}) | plain(points, 2)
    points = {joint: None if xy == [None, None] else xy for joint, xy in points.items()}  # NaN
    try:
        edit = Edit.model_validate(
            {"verdict": verdict, "joints": points, "author": author or me(catalog.root)}
        )
    except ValidationError as error:
        raise UserError(f"{first_problem(error)}.") from None
    Reviews(catalog.root).add(sample, row["source"], edit, revision)


def me(root: Path) -> str:
    return git(root, "config", "user.name").stdout.strip() or getpass.getuser()


def _row(catalog: Catalog, sample: str) -> dict[str, Any]:
    if not (rows := catalog.rows(f"from samples where sample = {literal(sample)}")):
        raise UnknownSampleError(f"{sample}: is no sample of the project's last run.")
    return rows[0]


def _nearest(catalog: Catalog, sample: str, pose: Poses) -> Rows:
    file = catalog.output("splits") / "train.parquet"
    rows, poses = _labelled(file, last_change(file), len(pose))
    distances = np.where(rows["sample"] == sample, np.inf, shape_distances(pose, poses))
    order = [at for at in np.argsort(distances)[:_NEAREST] if np.isfinite(distances[at])]
    shown = rows.iloc[order][["sample", "image", "source", "action", *BOX]].to_dict("records")
    return [
        {str(key): value for key, value in row.items()}
        | {"keypoints": poses[at], "distance": distances[at]}
        for row, at in zip(shown, order, strict=True)
    ]


@lru_cache(maxsize=1)
def _labelled(file: Path, _changed: int, joints: int) -> tuple[pd.DataFrame, Poses]:
    rows = pd.read_parquet(file)
    return rows, poses_of(rows, joints)
