import json

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import SKELETON, TINY

from posewright import Project
from posewright.data.figures import write_figures
from posewright.data.poses import known, poses_of
from posewright.evaluation.metrics import pck
from posewright.store.sources import read_sealed
from posewright.store.summary import Summary

QUICK = {"final.steps": 5}


def output(project, path):
    return project.root / "outputs" / path


def test_default_trains_on_exactly_the_joints_that_the_ledger_kept(trained):
    kept = trained.ledger().query("round == 2 and decision != 'rejected'").set_index("sample")
    used = pd.read_parquet(output(trained, "promoted_model/training_set.parquet"))
    assert (used["round"] == 0).sum() == 27
    used = used[used["round"] > 0]
    assert used["sample"].tolist() == kept.index.tolist()
    assert "partial" in set(kept["decision"])
    mask = np.stack(kept["kept"])
    assert (known(poses_of(used, 14)) == mask).all()
    assert (poses_of(used, 14)[mask] == poses_of(kept, 14)[mask]).all()


def test_the_ledger_opens_in_duckdb(trained):
    files = output(trained, "round_*/pseudo_labels/ledger.parquet")
    query = (
        f"select round, count(distinct sample), max(len(x)) from '{files}' group by 1 order by 1"
    )
    assert duckdb.sql(query).fetchall() == [(1, 42, 14), (2, 42, 14)]


def test_supervised_has_no_rounds_and_leaves_none_behind(project):
    project.run(QUICK | {"recipe": "supervised"})
    assert [row["round"] for row in project.status().rounds] == [0]
    assert set(pd.read_parquet(output(project, "final_model/training_set.parquet"))["round"]) == {0}
    assert not output(project, "round_1").exists()


def test_semi_has_one_model_and_one_svm_for_all_actions(project):
    project.run(QUICK | {"recipe": "semi"})
    first = project.ledger().query("round == 1")
    assert first["model"].nunique() == 1
    assert set(first["decision"]) == {"accepted", "rejected"}
    assert (first["margin"][first["decision"] == "accepted"] > 0).all()
    facts = Summary.read(output(project, "round_1/selector")).facts
    assert (facts["SVMs"], facts["features"]) == (1, 1274 + 14 * 81)


def test_weak_has_a_model_per_action_and_says_where_it_has_not(project):
    project.run(QUICK | {"recipe": "weak", "actions.min_labels": 5})
    labels = pd.read_parquet(output(project, "splits/train.parquet"))["action"].value_counts()
    general = json.loads(output(project, "initial_model/model.json").read_text())["hash"]
    first = project.ledger().query("round == 1").drop_duplicates("action").set_index("action")
    few, enough = first.loc[labels.index[labels < 5]], first.loc[labels.index[labels >= 5]]
    assert set(few["model"]) == {general}
    assert (
        few["model_note"].str.fullmatch(r"general model: the action has \d labels, under 5").all()
    )
    assert enough["model"].nunique() == len(enough) > 1
    assert general not in set(enough["model"])
    assert Summary.read(output(project, "round_1/selector")).facts["SVMs"] == len(enough) + 1


def test_weakc_adds_what_the_svm_missed_and_then_passes_through(project, tmp_path):
    # Backgrounds that show figures make the SVM reject good poses, for clustering to find.
    write_figures(tmp_path / "more", 114)
    project.add(tmp_path / "more", "background", "85-114")
    changes = {"recipe": "weakc", "selection.backgrounds": 30, "clustering.after_round": 1}
    project.run(QUICK | changes | {"clustering.max_clusters": 2, "actions.min_labels": 9})
    ledger, rounds = project.ledger(), project.status().rounds
    added = ledger[ledger["reason"] == "outside the outlier clusters"]
    assert added["round"].min() == 2
    assert (added["margin"] <= 0).all()
    assert not added["outlier"].any()
    assert (
        0
        < rounds[2]["added_by_clustering"]
        <= rounds[2]["pseudo_labels"] - rounds[1]["pseudo_labels"]
    )
    new = added[
        ~added["sample"].isin(ledger.query("round == 1 and decision != 'rejected'")["sample"])
    ]
    new = new[new["round"] == 2]
    truth = (
        read_sealed(
            project.root / "data/sealed.parquet", project.root / "data/entries.parquet", SKELETON
        )
        .set_index("sample")
        .loc[new["sample"]]
    )
    score = pck(poses_of(new, 14), poses_of(truth, 14), SKELETON).pck
    assert rounds[2]["added_joint_precision"] == pytest.approx(score, abs=0.01)
    assert rounds[-1]["pseudo_labels"] == rounds[-2]["pseudo_labels"]
    assert rounds[-1]["added_by_clustering"] == 0
    assert "added_by_clustering" not in rounds[1]
    assert "brought no new image" in Summary.read(output(project, "round_6/report")).headline
    last = output(project, f"round_{rounds[-1]['round']}/retrained_models/general/model.json")
    assert (
        output(project, "round_6/retrained_models/general/model.json").read_text()
        == last.read_text()
    )


@pytest.mark.parametrize("recipe", ["default", "weakc"])
@pytest.mark.parametrize("pool", [None, "2"])
def test_the_smallest_projects_run(tmp_path, figures, recipe, pool):
    project = Project.create(tmp_path, TINY | QUICK | {"training.steps": 5, "recipe": recipe})
    project.add(figures, "labelled", "1")
    if pool:
        project.add(figures, "unlabelled", pool)
    project.run()
    status = project.status()
    assert (status.stale, status.final["pck"]) == ([], None)
    assert (len(status.rounds) > 1) == bool(pool and recipe == "weakc")


def test_an_action_named_like_a_path_or_markup_stays_text(project, figures, tmp_path):
    tag = "../<b>$x^$</b>"
    tags = pd.read_csv(figures / "actions.csv").replace("running", tag)
    tags.to_csv(tmp_path / "tags.csv", index=False)
    project.add(figures, "labelled", "1-30", tmp_path / "tags.csv")
    project.add(figures, "weak", "31-72", tmp_path / "tags.csv")
    project.run(QUICK | {"max_rounds": 1})
    assert tag in set(project.ledger()["action"])
    assert not list(project.root.rglob("*<b>*"))
