"""The score-weighted Bayes-factor test for outlier clusters (section 6 of Ukita and Uematsu)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammaln

from posewright.data.poses import Array

MIN_WEIGHT = 0.05


@dataclass(frozen=True)
class Prior:
    """Normal-Gamma, the same in each dimension. The default suits features of unit variance."""

    mean: float = 0.0
    count: float = 0.3
    shape: float = 2.0
    rate: float = 0.5


def log_marginal(points: Array, prior: Prior) -> float:
    """ln p(points) for (n, dimensions) points from one cluster, its parameters integrated out."""
    n, mean = len(points), points.mean(axis=0)
    count, shape = prior.count + n, prior.shape + n / 2
    rate = (
        prior.rate
        + ((points - mean) ** 2).sum(axis=0) / 2
        + prior.count * n * (mean - prior.mean) ** 2 / (2 * count)
    )
    per_dimension = (
        gammaln(shape)
        - gammaln(prior.shape)
        + prior.shape * np.log(prior.rate)
        - shape * np.log(rate)
        + np.log(prior.count / count) / 2
        - n / 2 * np.log(2 * np.pi)
    )
    return float(per_dimension.sum())


def score_weights(scores: Array) -> Array:
    """What each pose counts for in equation 5: the root of its score, scaled from 0 to 1."""
    spread = np.ptp(scores)
    normalised = (scores - scores.min()) / spread if spread > 0 else np.ones_like(scores)
    return np.asarray(np.sqrt(normalised).clip(min=MIN_WEIGHT))  # gamma has a pole at 0


def find_outliers(
    points: Array, clusters: Array, scores: Array, alpha: float, small: int, prior: Prior
) -> pd.DataFrame:
    """One row per point: `cluster`, `log_bayes_factor`, its `log_bound`, and `outlier`.

    A cluster's Bayes factor weighs the partition as it is against the one where the cluster has
    joined the neighbour that suits it best. Small clusters that fail inequality 5 are merged,
    the weakest first. The small ones that remain pass it for every merge, and are outliers.
    """
    clusters, weights = clusters.copy(), score_weights(scores)

    def evidence(cluster: int) -> tuple[float, float, int]:
        own = clusters == cluster
        tests = []
        for other in np.unique(clusters[~own]):
            theirs = clusters == other
            factor = (
                log_marginal(points[own], prior)
                + log_marginal(points[theirs], prior)
                - log_marginal(points[own | theirs], prior)
            )
            a, b = weights[own].sum(), weights[theirs].sum()
            tests.append((factor, gammaln(a + b) - gammaln(a) - gammaln(b) - np.log(alpha), other))
        return min(tests, key=lambda test: test[0] - test[1], default=(np.nan, np.nan, cluster))

    while True:
        sizes = dict(zip(*np.unique(clusters, return_counts=True), strict=True))
        tests = {cluster: evidence(cluster) for cluster in sizes if sizes[cluster] <= small}
        failing = {c: factor - bound for c, (factor, bound, _) in tests.items() if factor <= bound}
        if not failing:
            break
        weakest = min(failing, key=failing.__getitem__)
        clusters[clusters == weakest] = tests[weakest][2]

    by_size = sorted(sizes, key=lambda cluster: -sizes[cluster])
    table = pd.DataFrame(
        [(number, *evidence(c)[:2], sizes[c] <= small) for number, c in enumerate(by_size)],
        index=by_size,
        columns=["cluster", "log_bayes_factor", "log_bound", "outlier"],
    )
    return table.loc[clusters].reset_index(drop=True)
