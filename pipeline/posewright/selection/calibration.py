"""The learned selector: the probability that a joint is right, from mistakes on held-out labels."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from posewright.data.poses import Array

_EDGE = 1e-3
_FOLDS, _BINS = 3, 10

Evidence = Mapping[str, Array]
"""By group, (samples, joints, signs)."""


def logit(probability: Array) -> Array:
    return np.asarray(np.log(probability + _EDGE) - np.log(1 - probability.clip(max=1) + _EDGE))


def design(evidence: Evidence) -> Array:
    """(samples, joints, columns): all signs, and which joint it is."""
    signs = np.concatenate(list(evidence.values()), axis=-1)
    count, joints = signs.shape[:2]
    which = np.broadcast_to(np.eye(joints, dtype=np.float32), (count, joints, joints))
    return np.concatenate([signs, which], axis=-1, dtype=np.float32)


def fit_weights(inputs: Array, hits: Array) -> Array:
    """A logistic regression's weights, with its bias last. `hits` is NaN where it is not known."""
    from sklearn.linear_model import LogisticRegression

    rows, right = inputs[np.isfinite(hits)].astype(np.float64), hits[np.isfinite(hits)]
    mean, spread = rows.mean(axis=0), rows.std(axis=0).clip(min=0.5)
    # Each row also counts a little for the other side, as in Platt's scaling: few or no mistakes
    # then give a modest probability, not 1.
    other = 1 / (2 + np.where(right == 1, right.sum(), (1 - right).sum()))
    model = LogisticRegression(alpha=10, solver="newton-cholesky").fit(
        np.tile((rows - mean) / spread, (2, 1)),
        np.concatenate([right, 1 - right]),
        sample_weight=np.concatenate([1 - other, other]),
    )
    weights = model.coef_[0] / spread
    return np.append(weights, model.intercept_[0] - weights @ mean)


def probabilities(weights: Array, inputs: Array) -> Array:
    return np.asarray(expit(inputs @ weights[:-1].astype(inputs.dtype) + weights[-1]), np.float64)


def cross_validated(inputs: Array, hits: Array) -> Array:
    """Each sample's probabilities from a selector that has not seen it."""
    folds = np.cumsum(np.isfinite(hits).any(axis=1)) % _FOLDS
    found = np.empty(hits.shape)
    for own in (folds == fold for fold in range(_FOLDS)):
        found[own] = probabilities(fit_weights(inputs[~own], hits[~own]), inputs[own])
    return found


def log_loss(probability: Array, hits: Array) -> float:
    return float(-np.nanmean(np.log(np.abs(1 - hits - probability).clip(min=1e-9))))


def highest_precision(probability: Array, hits: Array) -> float:
    """The most that the held-out joints bear out for any threshold, by the rule of succession."""
    known = np.isfinite(hits)
    right = hits[known][np.argsort(-probability[known], kind="stable")].cumsum()
    return float(((right + 1) / (np.arange(len(right)) + 3)).max())


def threshold_for(probability: Array, precision: float) -> float:
    """The lowest probability to keep, so that the kept ones average `precision`. May be inf."""
    ranked = -np.sort(-probability, axis=None)
    enough = ranked[ranked.cumsum() >= precision * np.arange(1, len(ranked) + 1)]
    return float(enough[-1]) if len(enough) else np.inf


def reliability(probability: Array, hits: Array) -> pd.DataFrame:
    """For each tenth of the scale: its `joints`, their mean `probability`, the share `right`."""
    table = pd.DataFrame({"probability": probability.ravel(), "right": hits.ravel()}).dropna()
    groups = table.groupby((table["probability"] * _BINS).astype(int).clip(upper=_BINS - 1))
    return groups.mean().assign(joints=groups.size())


def calibration_error(probability: Array, hits: Array) -> float | None:
    """The expected calibration error, over ten bins of equal width."""
    bins = reliability(probability, hits)
    gaps = (bins["probability"] - bins["right"]).abs()
    return float(np.average(gaps, weights=bins["joints"])) if len(bins) else None
