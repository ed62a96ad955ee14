"""How sure a measured share is."""

import numpy as np
from scipy.stats import beta, norm, t

from posewright.data.poses import Array


def share_interval(right: Array, counts: Array) -> tuple[float, float, float]:
    """The share of right joints in a random sample of poses, and its 95% interval.

    A pose's joints go wrong together, so they count as fewer trials than they are, though never as
    fewer than the poses. The interval is then Clopper and Pearson's (Korn and Graubard, 1998).
    """
    poses, joints = len(counts), counts.sum()
    share = float(right.sum() / joints)
    spread = np.square(right - share * counts).sum() / joints**2
    trials = float(poses)
    if spread and poses > 1:
        trials = share * (1 - share) / spread * (poses - 1) / poses
        trials *= (norm.ppf(0.975) / t.ppf(0.975, poses - 1)) ** 2
        trials = min(max(trials, poses), joints)
    good, bad = share * trials, (1 - share) * trials
    low = beta.ppf(0.025, good, bad + 1) if good else 0
    high = beta.ppf(0.975, good + 1, bad) if bad else 1
    return share, float(low), float(high)


def paired_gain(hits: Array, others: Array) -> tuple[float, float]:
    """PCK of (samples, joints) `hits` less that of `others`, and half of its 95% interval."""
    return mean_gain(np.nansum(hits - others, axis=1), np.isfinite(hits).sum(axis=1))


def mean_gain(gains: Array, counts: Array) -> tuple[float, float]:
    """The same, from each sample's gain in right joints and its number of joints."""
    mean = gains.sum() / max(counts.sum(), 1)
    error = np.linalg.norm(gains - mean * counts) / max(counts.sum(), 1)
    return float(100 * mean), float(100 * norm.ppf(0.975) * error)
