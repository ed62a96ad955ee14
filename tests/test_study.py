import re

import dagster as dg
import numpy as np
import pandas as pd
import pytest
from helpers import CHECKOUT, write_noise
from ruamel.yaml import YAML

from posewright import Project, UserError
from posewright.data.formats import read_dataset
from posewright.evaluation.intervals import paired_gain
from posewright.study import plan
from posewright.study.outcomes import Outcome
from posewright.study.paper import ROWS
from posewright.study.sources import ACTIVITIES, read_activities, read_part
from posewright_assets.definitions import project_definitions


@pytest.fixture
def given(real_data):
    return ("--lsp", real_data / "lsp", "--backgrounds", real_data / "backgrounds")


def row_of(page, title):
    return re.findall(
        "<td>(.*?)</td>", page.partition(f"<td>{title}</td>")[2].partition("</tr>")[0]
    )


def test_a_quick_study_runs_what_has_data_and_later_only_what_is_new(
    cli, given, real_data, tmp_path
):
    folder = tmp_path / "study"
    result = cli("study", folder, "--quick", "--workers", 1, *given)
    scores, page = (
        {r["row"]: r["pck"] for r in result["rows"]},
        (folder / "report.html").read_text(),
    )
    absent = [name for name, score in scores.items() if score is None]
    assert absent == [name for name in scores if re.search("extended|MPII|COCO", name)]
    assert row_of(page, "(y) MPII, weakc")[7] == "not run (81.4)"
    assert "Without MPII, (n) weakc stands for (y)." in page
    titles = re.findall(r"<h2>(Table \d|Figure \d+)", page)
    assert titles == [f"Table {n}" for n in range(1, 6)] + [f"Figure {n}" for n in range(7, 14)]
    assert set(re.findall('(?:src|href)="(.{5})', page)) == {"data:"}
    status = Project.open(folder / "runs/lsp-tree-weakc").status()
    assert scores["(i) tree, weakc"] == pytest.approx(status.final["test_pck"], abs=0.01)
    assert scores["(e) tree, half"] == pytest.approx(status.rounds[0]["test_pck"], abs=0.01)

    def made():
        return {file: file.stat().st_mtime_ns for file in folder.glob("runs/**/stamp.json")}

    before, samples = made(), real_data / "formats"
    more = ("--mpii", samples / "mpii/json", "--coco", samples / "coco/person")
    result = cli("study", folder, "--workers", 1, "--extended", real_data / "lspet", *more)
    page = (folder / "report.html").read_text()
    assert before.items() <= made().items()
    assert None not in [row["pck"] for row in result["rows"]]
    assert "not run" not in page
    assert row_of(page, "MPII")[7] == "5 (26735)"
    first, other = (
        (folder / "runs" / name / "outputs/initial_model/summary/summary.json").stat().st_mtime_ns
        for name in ("lsp-heatmap-supervised", "coco-heatmap-semi")
    )
    assert first == other, "it is a copy, and was not trained again"


def test_a_study_names_what_it_lacks_and_writes_nothing(cli, given, real_data, tmp_path):
    folder = tmp_path / "study"
    for options, message in {
        given[:2]: "needs --backgrounds",
        (*given, "--coco", real_data / "formats/coco/person"): "needs --extended",
        (*given, "--extended", real_data / "yoga10"): "so it is no --extended",
        (*given, "--set", "recipe=semi"): "the study sets this",
        (*given, "--set", "training.stepz=1"): "Did you mean training.steps",
    }.items():
        assert message in cli("study", folder, *options, fails=True)
    assert not folder.exists()
    write_noise(folder / "mine.png", 0)
    assert "is not empty" in cli("study", folder, *given, fails=True)


def test_the_launchpad_takes_what_the_docs_show(empty):
    shown = re.findall("```yaml(.*?)```", (CHECKOUT / "docs/study.md").read_text(), re.DOTALL)
    job = project_definitions(empty).resolve_job_def("study")
    config = dg.validate_run_config(job, YAML(typ="safe").load(shown[0]))
    assert config["ops"]["study_data"]["config"]["lsp"] == "/data/lsp"


def test_the_mapping_of_activities_can_be_edited(tmp_path, real_data, monkeypatch):
    shipped = pd.Series(read_activities(ACTIVITIES))
    assert shipped.value_counts().sort_index().tolist() == [13, 2, 5, 2, 3, 6, 6]
    (file := tmp_path / "own.csv").write_text("Mine\n\nAction;Activity\nGolf;007\n")
    dataset = read_dataset(real_data / "formats/mpii/json")
    object.__setattr__(dataset.pictures[0], "action", "7")  # the samples have no activity ids
    monkeypatch.setattr("posewright.study.sources.read_dataset", lambda *_, **__: dataset)
    tagged = read_part(plan.Part("mpii", "weak"), tmp_path, file, None).pictures
    assert [picture.action for picture in tagged] == ["golf", *4 * ["general"]]
    file.write_text("activity,action\n7,golf\n7,tennis\n")
    with pytest.raises(UserError, match="line 3: 7 is both golf and tennis"):
        read_activities(file)


def test_the_rates_count_images_as_the_papers_equations_6_and_7_do(monkeypatch, tmp_path):
    candidates = [
        ("golf", "a", True, True),
        ("golf", "b", False, True),  # a false one was selected, though a true one was there
        ("golf", "b", True, False),
        ("golf", "c", True, False),
        ("golf", "c", True, False),
        ("judo", "d", False, False),
    ]
    judged = pd.DataFrame(candidates, columns=["action", "sample", "true", "selected"])
    monkeypatch.setattr(Outcome, "judged", lambda _: judged)
    rates = Outcome(tmp_path).selection()
    assert rates.loc["all"].to_dict() == pytest.approx(
        {"detected TP": 75, "selected TP": 25, "precision": 50, "recall": 100 / 3}
    )
    assert rates.loc["judo"].isna().tolist() == [False, False, True, True]


def test_the_papers_means_are_those_of_its_joints():
    rows = {key: row.pck for key, row in ROWS.items() if row.pck}
    apart = [key for key, pck in rows.items() if abs(np.mean(pck[:-1]) - pck[-1]) > 0.1]
    assert apart == ["x"]  # as it is printed


def test_a_paired_interval_covers_the_true_gain_19_times_in_20():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        ease = rng.uniform(0.3, 0.9, (200, 1))
        mean, margin = paired_gain(*((rng.random((200, 14)) < ease + up) * 1.0 for up in (0.05, 0)))
        covered.append(abs(mean - 5) <= margin)
    assert 0.92 < np.mean(covered) < 0.98
