"""Scoring a file of predictions against annotations. It needs no project."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from posewright.data.formats import read_dataset
from posewright.data.formats.predictions import read_predictions
from posewright.data.matching import match_poses
from posewright.data.poses import Array, Poses, known, positions_by
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError
from posewright.evaluation.metrics import Score, mean_error, pck, pckh_hits, percent, strict_pcp
from posewright.evaluation.oks import oks_ap


@dataclass(frozen=True)
class Evaluation(Score):
    """In percent, but for the error. A figure that the skeleton does not allow is None."""

    pckh: float | None
    pcp: float | None
    oks_ap: float | None
    error: float | None
    """Mean distance in pixels, over the joints that both have."""
    problems: list[str]


@dataclass(frozen=True)
class Pairs:
    """Each labelled subject of the listed images, with the prediction that stands for it."""

    predicted: Poses
    truth: Poses
    heads: Array
    skeleton: Skeleton
    oks_ap: float | None
    problems: list[str]


def pair_up(truth: Path, predictions: Path) -> Pairs:
    dataset = read_dataset(truth)
    if (skeleton := dataset.skeleton) is None:
        raise UserError(f"{truth}: has no poses to compare with.")
    found = read_predictions(predictions, dataset, skeleton)
    missing = np.full((1, len(skeleton.joints), 2), np.nan)
    predicted, true, heads, listed, problems = [missing[:0]], [missing[:0]], [], {}, []
    for position, rows in positions_by(found.picture).items():
        picture = dataset.pictures[position]
        if picture.fault:
            problems.append(f"{picture}: {picture.fault}. It was left out.")
            continue
        listed[position] = picture.instances
        subjects = [one for one in picture.instances if not one.crowd]
        if not subjects:
            continue
        poses = np.stack([missing[0] if one.pose is None else one.pose for one in subjects])
        guesses, labelled = found.poses[rows], known(poses).any(axis=1)
        predicted.append(np.concatenate([guesses, missing])[match_poses(poses, guesses)][labelled])
        true.append(poses[labelled])
        heads += [one.head for one in subjects if one.labelled_joints]
    if found.unknown:
        problems.append(
            f"{truth} does not have the joints {', '.join(found.unknown)}. They were passed over."
        )
    scored = np.isin(found.picture, list(listed))
    precision = (
        oks_ap(listed, found.picture[scored], found.poses[scored], found.score[scored], skeleton)
        if listed
        else None
    )
    return Pairs(
        np.concatenate(predicted),
        np.concatenate(true),
        np.array(heads),
        skeleton,
        precision,
        problems,
    )


def evaluate(truth: Path, predictions: Path) -> Evaluation:
    """Over the images that `predictions` lists."""
    pairs = pair_up(truth, predictions)
    both = pairs.predicted, pairs.truth
    return Evaluation(
        **asdict(pck(*both, pairs.skeleton)),
        pckh=percent(pckh_hits(*both, pairs.skeleton, pairs.heads)),
        pcp=strict_pcp(*both, pairs.skeleton),
        oks_ap=pairs.oks_ap,
        error=mean_error(*both),
        problems=pairs.problems,
    )
