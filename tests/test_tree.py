from itertools import product

import numpy as np
import pytest
import torch
from helpers import SKELETON, generators
from hypothesis import given
from safetensors.numpy import load_file

from posewright import Model
from posewright.data.formats import read_dataset
from posewright.data.skeleton import Skeleton
from posewright.evaluation.metrics import pck
from posewright.models.heatmaps import ranked_peaks
from posewright.models.tree import Springs


def springs_of(poses, skeleton, weight=1.0):
    springs = Springs(len(skeleton.joints), weight)
    springs.grow(poses, skeleton)
    springs.fit(poses, skeleton)
    return springs


@given(generators)
def test_the_search_finds_what_brute_force_finds(rng):
    joints, states = rng.integers(1, 6), 3
    springs = springs_of(
        rng.normal(0, 0.4, (9, joints, 2)), Skeleton(joints=tuple("abcde"[:joints]))
    )
    points, chances = (
        rng.uniform(-1, 1, (joints, states, 2)),
        rng.uniform(0.01, 1, (joints, states)),
    )
    means, variances, shares = (
        part.double().numpy() for part in (springs.means, springs.variances, springs.shares)
    )

    def score(pose):
        total = sum(np.log(chances[joint, state]) for joint, state in enumerate(pose))
        for joint, parent in list(enumerate(springs.parents.tolist()))[1:]:
            offset = points[joint, pose[joint]] - points[parent, pose[parent]]
            costs = (offset - means[joint]) ** 2 / variances[joint] + np.log(variances[joint])
            total += (np.log(shares[joint]) - costs.sum(axis=1) / 2).max()
        return total

    ranked = sorted(product(range(states), repeat=joints), key=score, reverse=True)
    through = {
        next(pose for pose in ranked if pose[joint] == state)
        for joint, state in np.argwhere(chances >= 0.3)
    }
    found = list(map(tuple, springs.search(points, chances, least=0.3, limit=100)))
    assert found == [pose for pose in ranked if pose in through | {ranked[0]}]


def test_the_tree_follows_limbs_and_joins_what_they_leave_apart():
    poses = np.array([[[0, 0], [0.9, 0], [0.1, 0], [0.9, 0.1]]])
    skeleton = Skeleton(joints=tuple("abcd"), edges=(("a", "b"), ("b", "c")))
    assert springs_of(poses, skeleton).parents.tolist()[1:] == [0, 1, 1]


def test_springs_overrule_a_stronger_peak_that_no_limb_could_reach():
    poses = np.array([[0, 0], [0, 0.25]]) + np.random.default_rng(0).normal(0, 0.01, (40, 2, 2))
    poses[::3, 1] = np.nan
    heatmaps = torch.zeros(1, 2, 40, 40)
    heatmaps[0, 0, 20, 20], heatmaps[0, 1, 25, 20], heatmaps[0, 1, 2, 2] = 1, 0.3, 0.7
    springs = springs_of(poses, Skeleton(joints=("a", "b")))
    assert ranked_peaks(heatmaps, 3, None).probability[0, 1, 0] == pytest.approx(0.7)
    assert ranked_peaks(heatmaps, 3, springs).probability[0, 1, :2] == pytest.approx([0.3, 0.7])


def test_init_chooses_the_model(cli, tmp_path):
    cli("init", tmp_path, "--model", "tree")
    assert "kind: tree" in (tmp_path / "params.yaml").read_text()


def test_the_default_recipe_runs_on_a_tree_and_predicts_as_it_reports(project, figures):
    shorter = {"training.steps": 60, "final.steps": 5, "max_rounds": 1}
    project.run(shorter | {"head.kind": "tree", "selection.precision": 0.5})
    outputs, status = project.root / "outputs", project.status()
    assert status.final["pseudo_labels"] > 0
    assert project.ledger()["rank"].max() > 0
    general, action = (
        load_file(next((outputs / "action_models").glob(f"{folder}/head.safetensors")))
        for folder in ("general", "actions/*")
    )
    assert (general["springs.parents"] == action["springs.parents"]).all()
    assert not np.allclose(general["springs.means"], action["springs.means"])

    test = read_dataset(figures, span="73-84")
    poses = Model.load(outputs / "final_model").predict([p.path for p in test.pictures]).poses
    score = pck(poses, np.stack([one.pose for one in test.instances]), SKELETON).pck
    assert score == pytest.approx(status.final["test_pck"], abs=1.5)
