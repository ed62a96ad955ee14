import json
import shutil

import pytest
from helpers import commit, shell, snapshot

from posewright import Project
from posewright.steps import tuning
from posewright_assets.definitions import project_definitions


@pytest.fixture
def committed(project):
    commit(project.root)
    return project


def peak_at_a_dropout_of_a_quarter(_, changes):
    return round(90 - 100 * abs(changes["training.dropout"] - 0.25), 2)


def test_real_trials_are_scored_on_validation_and_change_no_file(cli, committed):
    before = snapshot(committed.root)
    first, second = cli("-C", committed.root, "tune", "--trials", "2")["trials"]
    assert first["training.learning_rate"] == committed.params.training.learning_rate
    assert first["selection.precision"] != second["selection.precision"]
    assert snapshot(committed.root) == before
    # Trial 0 is a final model that goes on from the initial one, with round 1's pseudo-labels.
    committed.configure({"final.steps": 130})
    runner = committed.runner()
    inputs = {"labels": "outputs/round_1/pseudo_labels", "models": "outputs/action_models"}
    runner.run(runner.step("final_model").reading(**inputs))
    card = json.loads((committed.root / "outputs/final_model/model.json").read_text())
    assert first["validation PCK"] == round(card["validation_pck"], 2)


def test_the_winner_is_an_experiment_to_take_or_leave(committed, monkeypatch):
    monkeypatch.setattr(tuning.Search, "_score", peak_at_a_dropout_of_a_quarter)
    tuned = committed.tune(9)
    assert tuned.best["training.dropout"] == pytest.approx(0.25, abs=0.06)
    assert shell(committed.root, "git", "status", "--porcelain") == ""
    assert tuned.experiment in shell(committed.root, "dvc", "exp", "show", "--json")

    shell(committed.root, "dvc", "exp", "apply", tuned.experiment)
    assert committed.params.training.dropout == tuned.best["training.dropout"]
    assert committed.status().stale[0] == "initial_model"
    assert "initial_model" in json.loads(shell(committed.root, "dvc", "status", "--json"))


def test_a_search_that_was_stopped_goes_on_as_if_it_had_not(committed, monkeypatch, tmp_path):
    scored = []

    def score(search, changes):
        scored.append(changes)
        return peak_at_a_dropout_of_a_quarter(search, changes)

    def stop_at_the_fifth(trial):
        if trial["trial"] == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(tuning.Search, "_score", score)
    twin = Project.open(shutil.copytree(committed.root, tmp_path / "twin"))
    with pytest.raises(KeyboardInterrupt):
        committed.tune(7, stop_at_the_fifth)
    resumed = committed.tune(7)
    assert len(scored) == 7
    assert resumed.trials == twin.tune(7).trials


def test_dagster_shows_each_trial(committed, monkeypatch):
    monkeypatch.setattr(tuning.Search, "_score", lambda *_: 50.0)
    job = project_definitions(committed).resolve_job_def("tune")
    result = job.execute_in_process({"ops": {"tuning": {"config": {"trials": 3}}}})
    assert len(result.get_asset_observation_events()) == 3
    shown = result.get_asset_materialization_events()[0].materialization.metadata
    assert len(shown["trials"].records) == 3
    assert shown["result"].value.startswith("No trial beat params.yaml")


def test_tuning_without_a_commit_says_so_at_once(cli, empty):
    assert "git commit" in cli("-C", empty.root, "tune", fails=True)
