"""The correct-pose-selection SVM (section 4 of Ukita and Uematsu)."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from posewright.data.poses import Array, Poses
from posewright.data.skeleton import Skeleton


def jitter(
    pose: Array, skeleton: Skeleton, epsilon: float, copies: int, rng: np.random.Generator
) -> Poses:
    """Copies of a (joints, 2) pose, each still right in every limb by PCP at `epsilon`."""
    shortest: Array = np.full(len(pose), np.nan)
    for limb in skeleton.limbs:
        ends = list(limb)
        length = float(np.linalg.norm(pose[limb[0]] - pose[limb[1]]))
        shortest[ends] = np.fmin(shortest[ends], length)
    shape = (copies, len(pose))
    radius = epsilon * np.nan_to_num(shortest) * np.sqrt(rng.random(shape))
    angle = rng.uniform(0, 2 * np.pi, shape)
    return np.asarray(pose + radius[..., None] * np.stack([np.cos(angle), np.sin(angle)], axis=-1))


def fit_svm(positives: Array, negatives: Array, penalty: float, seed: int) -> Array:
    """The weights of a linear SVM on unscaled features, with its bias last."""
    features = np.concatenate([positives, negatives])
    right = np.arange(len(features)) < len(positives)
    svm = LinearSVC(C=penalty, class_weight="balanced", dual=True, tol=1e-2, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", RuntimeWarning)  # a joint that no positive has
        scaler = StandardScaler().fit(features)
        svm.fit(np.nan_to_num(scaler.transform(features), copy=False), right)
    weights = np.nan_to_num(svm.coef_[0] / scaler.scale_)
    return np.append(weights, svm.intercept_[0] - weights @ np.nan_to_num(scaler.mean_))


def margins(weights: Array, features: Array) -> Array:
    """(poses,) above 0 where the SVM takes the pose for a true one."""
    return np.asarray(features @ weights[:-1] + weights[-1])
