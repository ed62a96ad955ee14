"""Dirichlet-process clusters of poses."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from posewright.data.poses import Array
from posewright.params import ClusteringParams
from posewright.selection.features import AT_ONCE
from posewright.selection.outliers import Prior, find_outliers

Describe = Callable[[Array], Array]
"""From positions among the poses to their (poses, features)."""


def cluster_poses(
    describe: Describe, scores: Array, params: ClusteringParams, seed: int
) -> pd.DataFrame:
    """One row per pose: the columns of `find_outliers`, and its place in two dimensions."""
    prior = Prior()
    points = _reduce(describe, len(scores), params.dimensions, seed)
    clusters = np.zeros(len(points), dtype=int)
    if len(points) > 1:
        mixture = BayesianGaussianMixture(
            n_components=min(params.max_clusters, len(points)),
            covariance_type="diag",
            weight_concentration_prior_type="dirichlet_process",
            weight_concentration_prior=params.alpha,
            mean_prior=np.full(params.dimensions, prior.mean),
            mean_precision_prior=prior.count,
            # The same gamma prior as the outlier test's, but scikit-learn wants more degrees of
            # freedom than dimensions, so only its mean carries over.
            degrees_of_freedom_prior=params.dimensions,
            covariance_prior=np.full(
                params.dimensions, params.dimensions * prior.rate / prior.shape
            ),
            max_iter=300,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            clusters = mixture.fit_predict(points)
    table = find_outliers(points, clusters, scores, params.alpha, params.small, prior)
    return table.assign(map_x=points[:, 0], map_y=points[:, 1])


def _reduce(describe: Describe, count: int, dimensions: int, seed: int) -> Array:
    """(poses, dimensions) principal components of a random part, with a mean variance of 1."""
    order = np.random.default_rng(seed).permutation(count)
    first, *others = map(np.sort, np.split(order, range(AT_ONCE, count, AT_ONCE)))
    points, features = np.zeros((count, dimensions)), describe(first).astype(np.float64)
    if not np.ptp(features, axis=0).any():
        return points
    rank = min(dimensions, len(features) - 1, features.shape[1])
    pca = make_pipeline(StandardScaler(), PCA(rank, svd_solver="randomized", random_state=seed))
    points[first, :rank] = pca.fit_transform(features)
    for rows in others:
        points[rows, :rank] = pca.transform(describe(rows))
    return np.asarray(points / points[:, :rank].std())
