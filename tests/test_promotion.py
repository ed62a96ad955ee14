import json
import shutil

import pytest
from helpers import cloned, mislabelled, shell

from posewright import UserError
from posewright.store.history import Event, Log

ANY = {"promotion.tolerance": 100}


def served(project):
    return json.loads((project.root / "outputs/promoted_model/model.json").read_text())["hash"]


def subjects(project):
    return shell(project.root, "git", "log", "--format=%s").splitlines()


def test_a_model_spoilt_by_bad_labels_is_not_served(cli, project, figures, tmp_path):
    before = served(project)
    # All the labels are wrong alike, so on today's validation labels the new model would win.
    project.add(mislabelled(figures, tmp_path / "figures"), "labelled", "1-30")
    said = cli("-C", project.root, "run", "--set", "max_rounds=0", text=True)
    event = project.status().promotion
    assert (event["event"], event["samples"], served(project)) == ("refused", 3, before)
    assert "is not served" in said
    assert (project.run().ran, len(subjects(project))) == ([], 1)

    assert cli("-C", project.root, "promote")["model"] == served(project) == event["model"]
    assert project.status().stale == []


def test_a_promotion_commits_the_projects_files_and_none_of_the_users(project):
    root = project.root
    assert shell(root, "git", "status", "--porcelain") == ""
    (root / "staged.txt").write_text("mine")
    (root / "reviews/notes.txt").write_text("mine")
    shell(root, "git", "add", "staged.txt")
    shell(root, "dvc", "remote", "add", "store", "../store")
    project.review(project.label_next(1)[0]["sample"], "rejected")
    project.run(ANY | {"max_rounds": 0, "final.steps": 5})
    assert subjects(project)[0] == f"Promote model {served(project)}"
    left = shell(root, "git", "status", "--porcelain").splitlines()
    assert left == [" M .dvc/config", "A  staged.txt", "?? reviews/notes.txt"]


def test_a_commit_that_git_refuses_is_made_by_the_next_run(project):
    (project.root / ".git/index.lock").touch()
    project.run(ANY | {"final.steps": 5})
    assert len(subjects(project)) == 1
    (project.root / ".git/index.lock").unlink()
    assert project.run().ran == []
    assert subjects(project)[0] == f"Promote model {served(project)}"


def test_rollback_and_lineage_outlive_retraining_and_dvc_gc(cli, project, figures, tmp_path):
    first, image = served(project), figures / "images/im0080.jpg"
    poses, labels = project.model().predict([image]).poses, project.labels_of(first)["labels"]
    gone = next(label for label in labels if label["kind"] == "pseudo-label")
    decisions = project.explain(gone["sample"]).decisions
    project.remove(gone["sample"])
    project.run(ANY | {"max_rounds": 1, "final.steps": 5})
    second = served(project)
    shell(project.root, "dvc", "gc", "--workspace", "--force")
    clone = cloned(project, tmp_path / "it's [a] clone")
    with pytest.raises(UserError, match="dvc pull"):
        clone.rollback()
    shell(clone.root, "dvc", "pull")

    assert cli("-C", clone.root, "explain", "--model", first[:6])["labels"] == labels
    lineage = cli("-C", clone.root, "explain", gone["source"], "--model", first)
    assert (lineage["role"], lineage["decisions"]) == ("removed", decisions)
    assert first in [row["model"] for row in lineage["trained"]]
    difference = cli("-C", clone.root, "explain", "--model", second, "--against", first)
    assert gone["sample"] in [row["sample"] for row in difference["removed"]]
    assert (difference["same"], len(difference["changed"]) > 20) == (27, True)

    clone.configure({"seed": 1})  # a rollback trains nothing, and blesses nothing that is stale
    assert cli("-C", clone.root, "rollback")["model"] == first
    assert (clone.model().predict([image]).poses == poses).all()
    assert subjects(clone)[0] == f"Roll back to model {first}"
    status = json.loads(shell(clone.root, "dvc", "status", "--json"))
    assert ("initial_model" in status, "promoted_model" in status) == (True, False)
    clone.run({"seed": 0})
    assert served(clone) == first
    assert "first that was served" in cli("-C", clone.root, "rollback", fails=True)


def test_a_rollback_fetches_an_encoder_that_the_project_no_longer_has(project):
    first = served(project)
    project.run(ANY | {"final.steps": 5})
    for folder in ("final_model", "promoted_model"):
        (project.root / "outputs" / folder / "encoder.safetensors").unlink()
    project.rollback()
    assert project.model().card.hash == first


def test_a_lost_history_stops_the_run_before_dvc_forgets_it(project):
    shutil.rmtree(project.root / "history")
    with pytest.raises(UserError, match="dvc checkout"):
        project.run()
    shell(project.root, "dvc", "checkout", "history")
    assert project.run().ran == []


def test_sql_leads_from_a_model_to_the_decisions_behind_its_labels(cli, trained):
    query = """
        select count(*) as labels, count(selector) as traced
        from models join training_sets t using (model)
        left join past_ledgers l
            on (l.run, l.sample, l.round, l.best) = (models.run, t.sample, t.round, true)
        where served
    """
    pseudo = trained.status().final["pseudo_labels"]
    assert cli("-C", trained.root, "query", query)["rows"] == [
        {"labels": 27 + pseudo, "traced": pseudo}
    ]
    assert "nowhere" in cli("-C", trained.root, "query", "from nowhere", fails=True)


def test_a_project_that_has_not_run_has_empty_tables(cli, empty):
    for name in ("ledger", "past_ledgers", "models", "training_sets", "promotions", "reviews"):
        assert empty.sql(f"from {name}").empty
    assert cli("-C", empty.root, "queue")["samples"] == []
    assert empty.spot_check().of == 0
    assert "no final model yet" in cli("-C", empty.root, "rollback", fails=True)


def test_the_gate_leaves_a_rollback_standing_against_a_model_that_it_had_refused():
    log = Log(
        events=[
            Event(model="a", event="promoted", against=None, reason=""),
            Event(model="b", event="promoted", against="a", reason=""),
            Event(model="c", event="refused", against="b", reason=""),
        ]
    )
    assert not log.overruled("c")
    log.events.append(Event(model="a", event="restored", against="b", reason="", by_hand=True))
    assert [log.overruled(model) for model in "abcd"] == [False, True, True, False]


def test_the_same_weights_with_other_limbs_are_another_model(project):
    project.run(ANY | {"max_rounds": 0})
    weights = (project.root / "outputs/promoted_model/head.safetensors").read_bytes()
    project.run({"skeleton.edges": [["neck", "head_top"]]})
    assert (project.root / "outputs/promoted_model/head.safetensors").read_bytes() == weights
    assert project.model().skeleton.edges == (("neck", "head_top"),)
