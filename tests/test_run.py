import json
import os
import shutil
import subprocess

import pandas as pd
import pytest
from helpers import make_project, shell, snapshot
from scipy.io import loadmat, savemat

from posewright import Project, UserError
from posewright.data.figures import write_figures
from posewright.steps import fitting
from posewright.store import stamps
from posewright.store.summary import Summary

BEFORE_SELECTION = [
    *(
        "frames",
        "samples",
        "finder",
        "budget",
        "subjects",
        "splits",
        "reviews",
        "features",
        "initial_model",
        "action_models",
    ),
    *("classifier", "tags", "classifier_report"),
    *("round_0_report", "round_1_held_out_models", "round_1_candidates"),
]


def learned(project):
    """The hashes of all outputs but the reports, stamps and summaries."""
    files = snapshot(project.root / "outputs")
    return {
        k: v for k, v in files.items() if not any(s in k for s in ("report/", "stamp", "summary/"))
    }


def test_the_model_learns(trained):
    status = trained.status()
    assert [row["round"] for row in status.rounds] == [0, 1, 2]
    assert status.rounds[1]["pseudo_labels"] > 20
    assert status.rounds[1]["joint_precision"] > status.rounds[0]["test_pck"]
    assert min(status.rounds[0]["test_pck"], status.final["test_pck"]) > 25  # untrained: 10


def test_a_second_run_does_no_work_even_in_another_folder(cli, project):
    before = snapshot(project.root)
    result = cli("-C", project.root, "run")
    assert (result["ran"], len(result["skipped"])) == ([], 34)
    assert snapshot(project.root) == before
    assert cli("status", "-C", project.root)["stale"] == []


def test_a_selection_parameter_reruns_nothing_before_selection(cli, project):
    file = project.root / "params.yaml"
    file.write_text("# my note\n" + file.read_text())
    result = cli("-C", project.root, "run", "--set", "selection.precision=0.8")
    assert result["skipped"] == BEFORE_SELECTION
    assert project.params.selection.precision == 0.8
    assert file.read_text().startswith("# my note\n")


def test_a_step_whose_result_is_the_same_stops_the_rerun(project):
    assert project.run({"selection.epsilon": 0.5}).ran == [
        f"round_{n}_{kind}"
        for n in (1, 2)
        for kind in ("selector", "selected_poses", "pseudo_labels")
    ]


def test_more_weak_images_leave_the_initial_model_and_encode_only_themselves(project, tmp_path):
    write_figures(tmp_path / "more", 86)
    project.add(tmp_path / "more", "unlabelled", "85-86")
    shutil.rmtree(tmp_path / "more")
    cache = project.root / ".posewright" / "features"
    before = set(cache.iterdir())
    assert "initial_model" in project.run().skipped
    assert len(set(cache.iterdir()) - before) == 2 * 4


def test_scrambled_truth_changes_no_model_and_no_pseudo_label(trained, figures, tmp_path):
    scrambled = shutil.copytree(figures, tmp_path / "figures")
    joints = loadmat(scrambled / "joints.mat")["joints"]
    joints[:, :, 30:] = joints[:, ::-1, :29:-1]
    savemat(scrambled / "joints.mat", {"joints": joints})
    other = make_project(tmp_path / "other", scrambled)
    other.run()
    assert "promoted_model/head.safetensors" in learned(other)
    assert learned(other) == learned(trained)
    assert other.status().final["test_pck"] < 20


def test_only_reports_are_given_the_sealed_truth(trained):
    runner = trained.runner()
    readers = [step for step in runner.steps if step.reads("data/sealed.parquet")]
    assert {step.kind for step in readers} == {"report", "classifier_report", "final_report"}
    for step in runner.steps:
        if step not in readers:
            assert not any(step.reads(report.output) for report in readers)


def test_lost_outputs_and_a_lost_cache_are_made_again_the_same(trained, project):
    shutil.rmtree(project.root / ".posewright")
    (project.root / "outputs/initial_model/head.safetensors").write_bytes(b"damaged")
    shutil.rmtree(project.root / "outputs/round_2/retrained_models")
    assert project.run().ran == ["initial_model", "round_2_retrained_models"]
    assert learned(project) == learned(trained)


def test_a_large_file_that_changes_in_place_is_noticed_by_the_next_command(project):
    def stale():
        return json.loads(shell(project.root, "posewright", "status", "--json"))["stale"]

    assert stale() == []
    file = project.root / "outputs/promoted_model/encoder.safetensors"
    before = file.stat()
    with file.open("r+b") as stream:
        stream.write(b"damaged")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert stale() == ["promoted_model"]


def test_a_small_cache_holds_fewer_views_and_stays_under_its_cap(project):
    project.configure({"features.cache_gb": 0.008})
    project.make("features")
    assert json.loads((project.root / "outputs/features/plan.json").read_text())["views"] == 3
    assert sum(f.stat().st_size for f in (project.root / ".posewright/features").iterdir()) <= 8e6


def test_a_step_that_fails_leaves_its_last_output(project, monkeypatch):
    before = snapshot(project.root / "outputs")
    monkeypatch.setattr(fitting, "curves", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        project.run({"final.steps": 3})
    assert snapshot(project.root / "outputs") == before
    assert project.status().stale == ["final_model", "final_report", "promotion", "promoted_model"]


def test_a_change_to_the_code_makes_its_steps_stale(trained, tmp_path):
    package = shutil.copytree(stamps._PACKAGE, tmp_path / "posewright")
    with (package / "selection" / "outliers.py").open("a") as file:
        file.write("MIN_WEIGHT = 0.1\n")
    command = ["posewright", "-C", trained.root, "status", "--json"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True
    )
    assert json.loads(done.stdout)["stale"][0] == "round_1_selector"


def test_overlapping_splits_stop_the_run(project):
    file, runner = project.root / "outputs/subjects/subjects.parquet", project.runner()
    subjects = pd.read_parquet(file)
    first = subjects.drop_duplicates("role").reset_index().set_index("role")
    subjects.loc[first["index"]["test"], "image"] = first["image"]["weak"]
    subjects.to_parquet(file)
    runner.run(runner.step("splits"))
    with pytest.raises(UserError, match="pool and test share 1 images"):
        runner.run(runner.step("features"))


def test_a_round_that_gets_worse_fails_its_check_and_ends_the_loop(project):
    project.configure({"retraining.steps": 60, "retraining.stop": True})
    for step in ("round_1_pseudo_labels", "round_0_report"):
        project.make(step)
    file = project.root / "outputs/round_1/pseudo_labels/pseudo_labels.parquet"
    labels = pd.read_parquet(file)
    wrong = labels.assign(x=[x[::-1] for x in labels["x"]], y=[y[::-1] for y in labels["y"]])
    pd.concat([wrong.assign(sample=wrong["sample"] + str(n)) for n in range(10)]).to_parquet(file)
    runner = project.runner()
    for name in ("round_1_retrained_models", "round_1_report", "round_2_held_out_models"):
        runner.run(runner.step(name))
    verdict = Summary.read(project.root / "outputs/round_1/report").verdict
    assert not verdict.passed
    assert "in round 0" in verdict.message
    following = Summary.read(project.root / "outputs/round_2/held_out_models")
    assert following.headline.startswith("Passed through: validation did not improve in round 1")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("selection.precison=0.5", "is not a parameter. Did you mean selection.precision?"),
        ("selection.precision=95", "selection.precision cannot be 95"),
        ("recipe=best", "recipe cannot be 'best'"),
        ("seed", "key=value"),
        ("encoder.image_size=100", "multiple of the patch size, 14"),
        ("encoder.blocks=[13]", "blocks 1 to 12"),
        ("encoder.weights=none.safetensors", "none.safetensors: does not hold the weights"),
    ],
)
def test_a_bad_parameter_is_named_and_nothing_changes(cli, trained, setting, cause):
    before = snapshot(trained.root)
    assert cause in cli("-C", trained.root, "run", "--set", "seed=3", "--set", setting, fails=True)
    assert snapshot(trained.root) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sed: 1", "params.yaml: sed is not a parameter"),
        ("a: [", "not valid YAML"),
        ("- 1", "mapping"),
    ],
)
def test_a_bad_params_file_is_named(cli, empty, text, cause):
    (empty.root / "params.yaml").write_text(text)
    assert cause in cli("-C", empty.root, "status", fails=True)


@pytest.mark.parametrize("role", [None, "unlabelled"])
def test_a_run_without_labels_says_so(cli, empty, figures, role):
    if role:
        empty.add(figures, role, "1-3")
    before = snapshot(empty.root)
    assert "no labelled samples" in cli("-C", empty.root, "run", "--set", "seed=3", fails=True)
    assert snapshot(empty.root) == before


def test_a_run_without_the_encoders_weights_says_so(figures, tmp_path):
    project = make_project(tmp_path / "project", figures)
    before = snapshot(project.root)
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    command = ["posewright", "-C", project.root, "run", "--set", "seed=3"]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("posewright: Cannot get the weights of the encoder")
    assert snapshot(project.root) == before


def test_a_folder_that_is_no_project_is_named(tmp_path):
    with pytest.raises(UserError, match="not a project"):
        Project.open(tmp_path)
