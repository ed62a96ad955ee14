"""The learned selector: its arithmetic, and what it does where it cannot do its job."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import SKELETON, generators, make_project
from hypothesis import given
from scipy.special import expit

from posewright import Project
from posewright.evaluation.metrics import clearly_better
from posewright.models.heatmaps import find_peaks
from posewright.selection import calibration
from posewright.selection.evidence import heatmap_evidence
from posewright.selection.features import strangeness
from posewright.steps.holding_out import PROPOSER, WITNESS, unseen_by
from posewright.store.summary import Summary

QUICK = {"final.steps": 5}


def simulated(rng, count):
    signs = rng.normal(size=(count, 5, 3))
    chance = expit(2 + 2 * signs[..., 0] - signs[..., 1] + np.linspace(-1, 1, 5))
    return calibration.design({"signs": signs}), 1.0 * (rng.random(chance.shape) < chance)


def summary(project, path):
    return Summary.read(project.root / "outputs" / path)


def trained_on(project, path):
    return pd.read_parquet(project.root / "outputs" / path / "training_set.parquet")


@pytest.mark.parametrize("precision", [0.85, 0.9, 0.97])
def test_the_precision_that_is_asked_for_comes_out_on_new_joints(precision):
    rng = np.random.default_rng(0)
    weights, (inputs, hits) = calibration.fit_weights(*simulated(rng, 600)), simulated(rng, 4000)
    probability = calibration.probabilities(weights, inputs)
    kept = probability >= calibration.threshold_for(probability, precision)
    assert hits[kept].mean() == pytest.approx(precision, abs=0.015)
    assert calibration.calibration_error(probability, hits) < 0.02


@given(generators)
def test_the_threshold_keeps_as_many_joints_as_the_precision_allows(rng):
    probability, precision = rng.random(50), rng.uniform(0.6, 1)
    kept = probability >= calibration.threshold_for(probability, precision)
    assert probability[kept].sum() >= precision * kept.sum()
    if not kept.all():
        assert probability[kept].sum() + probability[~kept].max() < precision * (kept.sum() + 1)


def test_the_calibration_error_of_a_worked_example():
    probability, hits = np.array([0.95, 0.95, 0.25, 0.25, 0.5]), np.array([1, 0, 0, 0, np.nan])
    assert calibration.calibration_error(probability, hits) == pytest.approx((0.45 + 0.25) / 2)


def test_joints_without_a_mistake_do_not_prove_perfection():
    inputs, hits = simulated(np.random.default_rng(0), 10)[0], np.ones((10, 5))
    probability = calibration.probabilities(calibration.fit_weights(inputs, hits), inputs)
    assert probability == pytest.approx(51 / 52, abs=0.001)
    assert calibration.highest_precision(probability, hits) == pytest.approx(51 / 52)


def test_evidence_tells_agreeing_views_from_split_ones_and_sees_a_twin_on_the_same_spot():
    heatmaps = torch.zeros(1, 2, 1, 3, 32, 32)
    heatmaps[..., :2, 8, 8] = 1  # the twins 0 and 1 both lie here, in both views
    heatmaps[0, 0, 0, 2, 20, 20] = heatmaps[0, 1, 0, 2, 4, 28] = 1
    peaks = find_peaks(heatmaps.mean(dim=1)[:, -1], 2)
    signs = expit(
        heatmap_evidence(heatmaps[:, :, 0], peaks, np.array([0.2]), np.array([1, 0, 2]))[0]
    )
    mass, twin, worst_view = signs[:, 0], signs[:, 4], signs[:, 6]
    assert mass == pytest.approx([1, 1, 0.5], abs=0.01)
    assert twin == pytest.approx([1, 1, 0], abs=0.01)
    assert worst_view == pytest.approx([1, 1, 0], abs=0.01)


def test_the_displaced_joint_is_the_strangest():
    rng = np.random.default_rng(0)
    usual = rng.random((14, 2)) + rng.normal(0, 0.01, (50, 14, 2))
    odd = usual[:1].copy()
    odd[0, 5] += 0.7
    assert strangeness(odd, usual)[0].argmax(axis=0).tolist() == [5, 5, 5]


def test_one_lucky_sample_is_not_clearly_better():
    before, lucky, steady = np.zeros((3, 6, 14))
    lucky[0], steady[:, :2] = 1, 1
    assert (clearly_better(lucky, before), clearly_better(steady, before)) == (False, True)


def test_no_model_is_held_out_from_a_sample_that_it_trained_on(trained):
    train, pool = (
        pd.read_parquet(trained.root / f"outputs/splits/{name}.parquet")
        for name in ("train", "pool")
    )
    for rows in (train, pool):
        for job in (PROPOSER, WITNESS):
            for folder, unseen in rows.groupby(unseen_by(rows, job)):
                seen = trained_on(trained, f"round_2/held_out_models/{folder}")["sample"]
                assert not unseen["sample"].isin(seen).any()
                assert rows["sample"].isin(seen).any()


def test_the_ledger_keeps_the_most_probable_joints_and_they_average_the_precision(trained):
    judged = trained.ledger().query("round == 1 and calibrated and ~reason.str.contains('subject')")
    probability, kept = np.stack(judged["probability"]), np.stack(judged["kept"])
    assert probability.shape[1] == len(SKELETON.joints)
    assert probability[kept].min() > probability[~kept].max()
    assert probability[kept].mean() == pytest.approx(trained.params.selection.precision, abs=0.01)


def test_a_precision_that_cannot_be_reached_gives_a_supervised_model(cli, project):
    cli("-C", project.root, "run", "--set", "selection.precision=0.999", "--set", "final.steps=5")
    assert "precision of 99.9%" in summary(project, "round_1/selected_poses").headline
    assert set(trained_on(project, "final_model")["round"]) == {0}
    assert not np.stack(project.ledger()["kept"]).any()


def test_too_few_labels_to_calibrate_on_give_a_supervised_model(tmp_path, figures):
    project = make_project(tmp_path / "project", figures, **QUICK, **{"training.steps": 5})
    project.remove(figures, "labelled", "9-30")
    project.run()
    assert "needs 10 labelled" in summary(project, "round_1/held_out_models").headline
    assert set(trained_on(project, "promoted_model")["round"]) == {0}
    assert Project.open(project.root).status().stale == []
