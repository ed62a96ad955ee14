from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import SKELETON, generators
from hypothesis import given
from skimage import feature

from posewright.data.poses import poses_of
from posewright.models.heatmaps import Peaks
from posewright.params import ClusteringParams, Params
from posewright.selection.candidates import search
from posewright.selection.clustering import cluster_poses
from posewright.selection.decisions import (
    by_margin,
    by_probability,
    kept_poses,
    with_clusters,
)
from posewright.selection.features import hog, part_windows, relations
from posewright.selection.outliers import Prior, find_outliers, log_marginal, score_weights
from posewright.selection.svm import fit_svm, jitter, margins
from posewright.steps.labelling import next_state
from posewright.store.loop_state import LoopState


@given(generators)
def test_the_bounded_search_finds_what_brute_force_finds(rng):
    chances = -np.sort(-rng.uniform(0.05, 1, (1, 5, 3)))
    points = np.broadcast_to(np.arange(3.0)[:, None], (1, 5, 3, 2))
    _, probability = search(Peaks(points, chances), 0.01, 12)
    every = sorted((np.prod(combination) for combination in product(*chances[0])), reverse=True)
    assert probability.prod(axis=1) == pytest.approx(every[:12])


def test_candidates_come_from_all_stages_and_above_the_threshold():
    early = [[0.5, 0.5], [0.01, 0.0], [-0.9, 0.9]], [0.9, 0.05, 0.01]
    last = [[0.0, 0.0], [-0.5, -0.5], [0.9, 0.9]], [0.6, 0.2, 0.0]
    peaks = Peaks(*(np.array(part)[:, None] for part in zip(early, last, strict=True)))
    points, _ = search(peaks, 0.02, 10)
    assert points[:, 0].tolist() == [[0, 0], [0.5, 0.5], [-0.5, -0.5]]


def test_the_relational_feature_has_the_papers_1274_values():
    parts = relations(np.random.default_rng(0).random((2, 14, 2)))
    assert [part.shape for part in parts] == [(2, 91), (2, 91), (2, 1092)]


def test_relations_of_a_right_triangle():
    distances, orientations, angles = relations(np.array([[[0.0, 0], [4, 0], [0, 3]]]))
    assert distances[0] == pytest.approx([1, 0.75, 1.25])
    assert np.degrees(orientations[0]) == pytest.approx([0, 90, 143.13], abs=0.01)
    assert sorted(np.degrees(angles[0])) == pytest.approx([36.87, 53.13, 90], abs=0.01)


@given(generators)
def test_hog_is_that_of_scikit_image(rng):
    square = rng.integers(0, rng.choice([2, 256]), (40, 40, 3), np.uint8)
    theirs = feature.hog(square, feature_vector=False, channel_axis=-1)
    np.testing.assert_allclose(
        hog(square, *np.indices((3, 3))), theirs.reshape(3, 3, 81), atol=1e-5
    )


def test_part_windows_see_what_is_at_each_joint():
    image = np.zeros((288, 288, 3), np.uint8)
    image[40:100, 200:260:8] = 255
    pose = np.array([[[230.0, 70], [70, 230], [np.nan, np.nan]]])
    striped, blank, missing = part_windows(image, np.array([0.0, 0, 288, 288]), pose).reshape(3, 81)
    assert striped.max() > 0.2
    assert not blank.any()
    assert np.isnan(missing).all()


@given(generators)
def test_jittered_limbs_stay_within_epsilon(rng):
    pose = rng.uniform(0, 200, (14, 2))
    shifts = np.linalg.norm(jitter(pose, SKELETON, 0.7, 50, rng) - pose, axis=-1)
    shares = [
        shifts[:, [a, b]].max() / np.linalg.norm(pose[a] - pose[b]) for a, b in SKELETON.limbs
    ]
    assert 0.6 < max(shares) <= 0.7


def test_the_svm_tells_poses_from_others_despite_missing_joints():
    rng = np.random.default_rng(0)
    right, wrong = rng.normal(1000, 10, (2, 200, 5)) + np.array([40, 0])[:, None, None]
    gappy = np.where(rng.random((100, 5)) < 0.1, np.nan, right[:100])
    weights = fit_svm(gappy, wrong[:100], 0.01, 0)
    assert (margins(weights, right[100:]) > 0).all()
    assert (margins(weights, wrong[100:]) < 0).all()


@pytest.fixture
def candidates():
    rows = [("a", 0, [0.9, 0.2]), ("a", 1, [0.9, 0.9]), ("a", 2, [0.1, 0.1])]
    rows += [("b", 0, [0.1, 0.1]), ("b", 1, [0.1, 0.1]), ("c", 0, [0.5, 0.5])]
    table = pd.DataFrame(rows, columns=["sample", "rank", "probability"]).assign(subject=True)
    return table.assign(x=[[1.0, 2.0]] * 6, y=[[3.0, 4.0]] * 6)


def test_the_learned_selector_decides_joint_by_joint(candidates):
    decisions = by_probability(candidates, np.full(6, 0.5), 2)
    assert decisions["decision"].tolist() == ["partial", *["rejected"] * 4, "accepted"]
    labels = poses_of(kept_poses(decisions, 2), 2)
    np.testing.assert_equal(labels, [[[1, 3], [np.nan, np.nan]], [[1, 3], [2, 4]]])


def test_the_svm_keeps_one_candidate_of_a_sample_and_clusters_add_the_non_outliers(candidates):
    decisions = by_margin(candidates, np.array([-1, 1, 2, -1, -2, -1.0]), 2)
    assert decisions.index[decisions["decision"] == "accepted"].tolist() == [1]
    assert decisions.index[decisions["best"]].tolist() == [1, 3, 5]
    outlier = pd.array([None, True, None, False, None, True], dtype="boolean")
    widened = with_clusters(decisions.assign(outlier=outlier), 2)
    assert widened.index[widened["decision"] == "accepted"].tolist() == [1, 3]
    assert "outlier cluster" in widened["reason"][5]


def test_the_marginal_likelihood_matches_a_worked_example():
    points = np.array([[0.3], [-1.2], [2.0], [0.7]])
    assert log_marginal(points, Prior(0, 0.5, 2, 1.5)) == pytest.approx(-7.864110073, abs=1e-9)


def test_the_lowest_score_keeps_a_weight():
    assert score_weights(np.array([0.2, 0.4, 1.0])) == pytest.approx([0.05, 0.5, 1])


def test_a_far_small_cluster_is_an_outlier_and_a_near_one_is_merged():
    points = np.random.default_rng(0).normal(0, 0.5, (44, 4))
    points[42:] += 6
    clusters = np.repeat([0, 1, 2], [40, 2, 2])
    found = find_outliers(points, clusters, np.ones(44), 1 / 3, 3, Prior())
    assert found["outlier"].tolist() == [False] * 42 + [True] * 2
    assert found["cluster"].tolist() == [0] * 42 + [1] * 2
    # Inequality 4, with unit weights: 3 * 43! / (41! * 1!)
    assert found["log_bound"].iloc[-1] == pytest.approx(np.log(3 * 43 * 42))


def test_low_scores_make_a_cluster_likelier_to_be_an_outlier():
    points = np.random.default_rng(0).normal(0, 0.5, (42, 4))
    points[40:] += 6
    clusters, scores = np.repeat([0, 1], [40, 2]), np.linspace(1, 0, 42)
    low, high = (
        find_outliers(points, clusters, s, 1 / 3, 3, Prior()) for s in (scores, scores[::-1])
    )
    assert low["log_bound"].iloc[-1] < high["log_bound"].iloc[-1]


@pytest.mark.parametrize("at_once", [100, 60])
def test_the_dirichlet_process_finds_groups_and_strays(at_once, monkeypatch):
    monkeypatch.setattr("posewright.selection.clustering.AT_ONCE", at_once)
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1, 2, 3], [40, 30, 20, 1])
    features = rng.normal(0, 4, (4, 50))[groups] + rng.normal(0, 1, (91, 50))
    found = cluster_poses(features.__getitem__, rng.random(91), ClusteringParams(), 0)
    assert found["cluster"].tolist() == groups.tolist()
    assert found["outlier"].tolist() == [False] * 90 + [True]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_identical_poses_vouch_for_nothing(count):
    found = cluster_poses(np.ones((count, 9)).__getitem__, np.ones(count), ClusteringParams(), 0)
    assert found["outlier"].tolist() == [True] * count


@pytest.mark.parametrize(
    ("recipe", "new_images", "phases"),
    [
        ("weak", [0], ["stop"]),
        ("weak", [9, 9, 9, 0], ["select", "select", "select", "stop"]),
        ("weakc", [9, 9, 5, 1, 0], ["select", "cluster", "cluster", "cluster", "stop"]),
        ("weakc", [0, 0], ["cluster", "stop"]),
    ],
)
def test_clustering_follows_the_svm_until_no_new_image_comes(recipe, new_images, phases):
    state, seen = LoopState("select"), []
    for number, new in enumerate(new_images, start=1):
        state = next_state(state, number, new, Params(recipe=recipe).resolved().clustering)
        seen.append(state.next)
    assert seen == phases


def test_no_selector_keeps_a_pose_where_there_is_no_subject(candidates):
    candidates["subject"] = candidates["sample"] != "a"
    by_svm = by_margin(candidates, np.ones(6), 2)
    widened = with_clusters(by_svm.assign(outlier=False), 2)
    for decisions in (by_probability(candidates, np.zeros(6), 2), by_svm, widened):
        assert kept_poses(decisions, 2)["sample"].tolist() == ["b", "c"]
