"""Dirichlet-process clusters of poses."""

import warnings

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture
from sklearn.preprocessing import scale

from posewright.data.poses import Array
from posewright.params import ClusteringParams
from posewright.selection.outliers import Prior, find_outliers


def cluster_poses(
    features: Array, scores: Array, params: ClusteringParams, seed: int
) -> pd.DataFrame:
    """One row per pose: the columns of `find_outliers`, and its place in two dimensions."""
    prior = Prior()
    points = _reduce(features, params.dimensions, seed)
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


def _reduce(features: Array, dimensions: int, seed: int) -> Array:
    """(poses, dimensions) principal components, with a mean variance of 1."""
    points = np.zeros((len(features), dimensions))
    rank = min(dimensions, len(features) - 1, features.shape[1])
    if np.ptp(features, axis=0).any():
        pca = PCA(rank, svd_solver="randomized", random_state=seed)
        components = pca.fit_transform(scale(features.astype(np.float64)))
        points[:, :rank] = components / components.std()
    return points
