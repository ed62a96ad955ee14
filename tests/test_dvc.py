import json
import shutil
import subprocess

import pytest
from helpers import CHECKOUT, TINY, cloned, commit, shell, snapshot
from ruamel.yaml import YAML

from posewright import Project, UserError
from posewright.steps.demo import DEMO_PARAMS
from posewright.steps.dvc_pipeline import dvc_yaml
from posewright.store import layout
from posewright.store.params_file import new_params_text


def poses(project, figures):
    return project.model().predict(sorted((figures / "images").iterdir())[-4:]).poses.tolist()


def test_after_a_run_dvc_has_nothing_to_do(project):
    assert json.loads(shell(project.root, "dvc", "status", "--json")) == {}


def test_a_clone_and_a_pull_predict_the_same_poses(project, figures, tmp_path):
    clone = cloned(project, tmp_path / "clone")
    with pytest.raises(UserError, match="dvc pull"):
        clone.add(figures, "labelled", "1-3")
    shell(clone.root, "dvc", "pull")
    assert poses(clone, figures) == poses(project, figures)
    assert clone.run().ran == []
    assert shell(clone.root, "git", "status", "--porcelain") == ""


def test_a_checkout_brings_back_an_earlier_model_and_metrics_tell_the_change(project, figures):
    earlier, first = commit(project.root), poses(project, figures)
    score = project.status().final["test_pck"]
    project.run({"final.steps": 400, "promotion.tolerance": 100})
    later = commit(project.root)
    assert poses(project, figures) != first
    diff = json.loads(shell(project.root, "dvc", "metrics", "diff", "--json", earlier, later))
    change = diff["outputs/final_report/metrics.json"]["test_pck"]
    assert (change["old"], change["new"]) == (score, project.status().final["test_pck"])
    plots = json.loads(shell(project.root, "dvc", "plots", "diff", "--json", earlier, later))
    assert ("errors" in plots, len(plots["data"])) == (False, 3)

    shell(project.root, "git", "checkout", earlier)
    shell(project.root, "dvc", "checkout")
    assert poses(project, figures) == first
    assert project.status().stale == []


def test_dvc_repro_does_the_same_work_as_run(project, tmp_path):
    twin = Project.open(shutil.copytree(project.root, tmp_path / "twin"))
    twin.run({"final.steps": 4})
    shutil.copy(twin.root / "params.yaml", project.root)
    said = shell(project.root, "dvc", "repro")
    assert "Stage 'round_1_pseudo_labels' didn't change" in said
    assert snapshot(project.root) == snapshot(twin.root)
    assert project.run().ran == []


def test_dvc_repro_notices_that_the_graph_has_changed(project):
    file = project.root / "params.yaml"
    file.write_text(file.read_text().replace("max_rounds: auto", "max_rounds: 1"))
    done = subprocess.run(["dvc", "repro"], cwd=project.root, capture_output=True, text=True)
    assert "dvc.yaml was rewritten. Run again." in done.stderr
    assert "round_2" not in (project.root / "dvc.yaml").read_text()


def test_a_stale_output_is_not_recorded(project):
    project.configure({"final.steps": 3})
    project.record()
    assert "final_model" in json.loads(shell(project.root, "dvc", "status", "--json"))


def test_recording_waits_for_another_dvc_command(empty, figures):
    holder = "import time, dvc.repo\nwith dvc.repo.Repo().lock: print(flush=True); time.sleep(6)"
    with subprocess.Popen(
        ["python", "-c", holder], cwd=empty.root, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        empty.add(figures, "labelled", "1-3")
    assert (empty.root / "data.dvc").exists()


def test_a_users_own_stage_survives_a_new_graph(project):
    shell(project.root, "dvc", "stage", "add", "-n", "mine", "-d", "params.yaml", "echo hi")
    project.configure({"max_rounds": 1})
    stages = YAML().load(project.root / "dvc.yaml")["stages"]
    assert stages["mine"]["cmd"] == "echo hi"
    assert "round_2_report" not in stages


def test_the_checkouts_files_are_what_the_code_would_write(tmp_path):
    runner = Project.open(CHECKOUT).runner()
    params = new_params_text(DEMO_PARAMS | {"render.labelled": 40, "promotion.commit": False})
    wanted = {"dvc.yaml": dvc_yaml(runner.steps, tmp_path / "none"), "params.yaml": params}
    for name, text in (wanted | layout.FIXED_FILES).items():
        assert (CHECKOUT / name).read_text() == text, name


def test_dvc_repro_works_from_the_checkouts_files(tmp_path):
    for name in (
        "dvc.yaml",
        "reviews/.gitkeep",
        "holds/.gitkeep",
        ".gitignore",
        ".dvcignore",
        ".dvc/config",
        ".dvc/.gitignore",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(CHECKOUT / name, tmp_path / name)
    few = {"render.labelled": 10, "render.weak": 6, "render.test": 2}
    (tmp_path / "params.yaml").write_text(new_params_text(TINY | few))
    shell(tmp_path, "git", "init")
    shell(tmp_path, "dvc", "repro", "samples")
    assert Project.open(tmp_path).status().stale[0] == "finder"
