"""How close predicted poses are to the truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from posewright.data.poses import Array, Poses, known
from posewright.data.skeleton import Skeleton

_TORSO_PER_DIAGONAL = 1 / 3  # about the ratio in a standing person


@dataclass(frozen=True)
class Score:
    """PCK in percent. A figure over no joints is None."""

    pck: float | None
    pck_per_joint: dict[str, float | None]
    pck_per_group: dict[str, float | None]
    samples: int
    left_out: int
    """Samples whose truth has no reference length."""


def reference_lengths(truth: Poses, skeleton: Skeleton) -> Array:
    """(samples,) pixels from left shoulder to right hip, or NaN where that is not known.

    A skeleton without a torso takes a third of the diagonal of the pose's bounds.
    """
    if skeleton.torso:
        span = truth[:, skeleton.torso[0]] - truth[:, skeleton.torso[1]]
    else:
        span = (np.fmax.reduce(truth, axis=1) - np.fmin.reduce(truth, axis=1)) * _TORSO_PER_DIAGONAL
    lengths = np.linalg.norm(span, axis=-1)
    return np.asarray(np.where(lengths > 0, lengths, np.nan))


def tolerances(predicted: Poses, skeleton: Skeleton, frames: Array) -> Array:
    """(samples,) about how far a joint may be off for PCK@0.2, without knowing the truth.

    `frames` are the sides of the samples' frames, which bound it where a pose has collapsed.
    """
    lengths = np.nan_to_num(reference_lengths(predicted, skeleton))
    return np.asarray((0.2 * lengths).clip(0.02 * frames, 0.2 * frames))


def clearly_better(hits: Array, others: Array) -> bool:
    """Whether `hits` lead by more than two standard errors, paired over the samples."""
    gains = np.nansum(hits - others, axis=1)
    return len(gains) > 2 and bool(gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains)))


def joint_hits(predicted: Poses, truth: Poses, skeleton: Skeleton, threshold: float = 0.2) -> Array:
    """(samples, joints): 1 within `threshold` reference lengths, 0 if not, NaN if not scored."""
    return _within(predicted, truth, threshold * reference_lengths(truth, skeleton))


def _within(predicted: Poses, truth: Poses, radii: Array) -> Array:
    close = np.linalg.norm(predicted - truth, axis=-1) <= radii[:, None]
    return np.asarray(np.where(known(truth) & (radii > 0)[:, None], close, np.nan))


def pck(predicted: Poses, truth: Poses, skeleton: Skeleton, threshold: float = 0.2) -> Score:
    """Share of labelled joints within `threshold` reference lengths. NaN predicted is a miss."""
    hits = pd.DataFrame(joint_hits(predicted, truth, skeleton, threshold), columns=skeleton.joints)
    scored = int(hits.notna().any(axis=1).sum())
    return Score(
        pck=percent(hits.to_numpy()),
        pck_per_joint={joint: percent(hits[joint].to_numpy()) for joint in skeleton.joints},
        pck_per_group={
            name: percent(hits[list(joints)].to_numpy()) for name, joints in skeleton.groups.items()
        },
        samples=scored,
        left_out=len(hits) - scored,
    )


def pck_area(predicted: Poses, truth: Poses, skeleton: Skeleton) -> float | None:
    """Mean PCK over the thresholds from 0 to 0.3. On a small set it is steadier than PCK@0.2."""
    errors = (
        np.linalg.norm(predicted - truth, axis=-1) / reference_lengths(truth, skeleton)[:, None]
    )
    return percent(1 - (errors / 0.3).clip(max=1))


def pckh_hits(
    predicted: Poses, truth: Poses, skeleton: Skeleton, heads: Array | None = None
) -> Array:
    """As `joint_hits`, within half a head: its size in `heads`, or else from neck to head top."""
    heads = np.full(len(truth), np.nan) if heads is None else heads
    if skeleton.head:
        segment = np.linalg.norm(truth[:, skeleton.head[0]] - truth[:, skeleton.head[1]], axis=-1)
        heads = np.where(np.isnan(heads), segment, heads)
    return _within(predicted, truth, heads / 2)


def strict_pcp(predicted: Poses, truth: Poses, skeleton: Skeleton) -> float | None:
    """Percent of labelled limbs with both ends within half the limb's length."""
    errors, lengths = _limb_errors(predicted, truth, skeleton)
    return percent(np.where(lengths > 0, errors <= lengths / 2, np.nan))


def mean_error(predicted: Poses, truth: Poses) -> float | None:
    """In pixels, over the joints that both have."""
    errors = np.linalg.norm(predicted - truth, axis=-1)
    return float(np.nanmean(errors)) if np.isfinite(errors).any() else None


def shape_distances(pose: Array, others: Poses) -> Array:
    """(others,) from 0 to 2, over the shared joints, wherever the poses stand and however large.

    NaN where under half of the pose's joints are shared.
    """
    shared = (known(others) & known(pose))[..., None]
    counts, shapes = shared.sum(axis=1, keepdims=True), []
    with np.errstate(invalid="ignore", divide="ignore"):
        for points in (np.where(shared, pose, 0), np.where(shared, others, 0)):
            centred = shared * (points - points.sum(axis=1, keepdims=True) / counts)
            shapes.append(centred / np.linalg.norm(centred, axis=(1, 2), keepdims=True))
    distances = np.linalg.norm(shapes[0] - shapes[1], axis=(1, 2))
    return np.asarray(np.where(2 * counts.ravel() >= known(pose).sum(), distances, np.nan))


def precision(kept: Poses, truth: Poses, skeleton: Skeleton) -> float | None:
    """PCK@0.2 in percent, over only the joints that `kept` gives a position."""
    return percent(joint_hits(kept, truth, skeleton)[known(kept)])


def whole_pose_hits(kept: Poses, truth: Poses, skeleton: Skeleton) -> Array:
    """(samples,) 1 if every limb is right by strict PCP: both ends within half its length.

    This is the true positive of Ukita and Uematsu. Limbs that either pose lacks are passed over,
    and a pose without any is NaN.
    """
    errors, lengths = _limb_errors(kept, truth, skeleton)
    return np.where(np.isfinite(errors).any(axis=1), ~(errors > lengths / 2).any(axis=1), np.nan)


def _limb_errors(predicted: Poses, truth: Poses, skeleton: Skeleton) -> tuple[Array, Array]:
    """(samples, limbs) twice: the error at the worse end, and the true length."""
    limbs = np.array(skeleton.limbs, dtype=int).reshape(-1, 2)
    errors = np.linalg.norm(predicted - truth, axis=-1)[:, limbs].max(axis=-1)
    return errors, np.linalg.norm(truth[:, limbs[:, 0]] - truth[:, limbs[:, 1]], axis=-1)


def percent(hits: Array) -> float | None:
    scored = hits[np.isfinite(hits)]
    return float(100 * scored.mean()) if scored.size else None
