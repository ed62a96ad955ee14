"""The inbox, the schedule, kills, a full disk, and commands that overlap."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time

import dagster as dg
import numpy as np
import pytest
from helpers import (
    TINY,
    make_project,
    mislabelled,
    samples_of,
    server,
    shell,
    snapshot,
    wait_for,
    write_noise,
)

from posewright import Project, UserError
from posewright.data.figures import write_figures
from posewright.models import training
from posewright.steps import reviewing
from posewright_assets.definitions import project_definitions


def start(project, *arguments, **options):
    command = ["posewright", "-C", project.root, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def test_the_daemon_promotes_a_model_from_the_inbox_and_refuses_a_spoilt_one(figures, tmp_path):
    settings = TINY | {"inbox.settle_seconds": 2, "max_rounds": 0}
    project = Project.create(tmp_path / "project", settings)
    inbox = project.root / "inbox/labelled"

    def events(count):
        def done():
            if project.busy or project.inbox.deliveries() or project.status().stale:
                return None
            return (found := project.sql("from promotions")["event"].tolist())[
                count - 1 :
            ] and found

        return wait_for(done, 300)

    with server(project, "ui"):
        shutil.copytree(figures, inbox / "first")
        assert events(1) == ["promoted"]
        mislabelled(figures, inbox / "second")
        assert events(2) == ["promoted", "refused"]
    first = project.sql("from promotions")["model"][0]
    assert project.model().card.hash == first
    assert shell(project.root, "git", "log", "--format=%s") == f"Promote model {first}\n"


def test_the_inbox_waits_for_whole_files_and_takes_each_once(tmp_path):
    project = Project.create(tmp_path / "project", {"inbox.settle_seconds": 1.5})
    inbox = project.root / "inbox"
    old = write_noise(inbox / "weak/golf/a.jpg", 1)
    os.utime(old, (0, 0))  # as `cp -p` leaves it
    whole = write_noise(tmp_path / "b.png", 2).read_bytes()
    (inbox / "weak/golf/b.png").write_bytes(whole[:300])
    write_noise(inbox / "weak/golf/c.jpg", 3).rename(inbox / "weak/golf/c.jpg.part")
    write_noise(inbox / "stray.jpg", 4)
    assert "still being written" in project.take_inbox()[0]
    time.sleep(1.5)
    assert "added 1 samples as weak" in project.take_inbox()[0]
    stalled, stray = project.status().inbox
    assert ("b.png" in stalled, "stray.jpg: is not read" in stray) == (True, True)
    assert project.inbox.waiting() is None

    project.remove("a.jpg")
    (inbox / "weak/golf/b.png").write_bytes(whole)
    time.sleep(1.5)
    project.take_inbox()
    assert project.sql("select source, action from entries").to_numpy().tolist() == [
        ["weak/golf/b.png", "golf"]
    ]
    assert old.exists()


def test_a_delivery_that_cannot_be_read_stops_no_other(figures, tmp_path):
    project = Project.create(tmp_path / "project", {"inbox.settle_seconds": 0})
    write_noise(project.root / "inbox/labelled/a/no-poses.jpg", 0)
    write_figures(project.root / "inbox/labelled/b", 5)
    project.take_inbox()
    assert len(samples_of(project)) == 5
    assert "has no poses" in project.status().inbox[0]


def test_the_schedule_follows_params_and_skips_when_nothing_changed(cli, project):
    def schedule():
        return project_definitions(project).resolve_schedule_def("retraining")

    assert schedule().default_status == dg.DefaultScheduleStatus.STOPPED
    settings = ["--set=schedule.cron=*/30 2 * * 1", "--set=schedule.timezone=Asia/Tokyo"]
    assert cli("-C", project.root, "run", *settings)["ran"] == []
    found = schedule()
    assert (found.cron_schedule, found.execution_timezone) == ("*/30 2 * * 1", "Asia/Tokyo")
    assert found.default_status == dg.DefaultScheduleStatus.RUNNING
    assert found(dg.build_schedule_context()).skip_message == "Nothing has changed."
    project.review(project.label_next(1)[0]["sample"], "rejected")
    assert isinstance(found(dg.build_schedule_context()), dg.RunRequest)


@pytest.mark.parametrize(
    "setting", [{"schedule.cron": "61 * * * *"}, {"schedule.timezone": "Mars/Olympus"}]
)
def test_a_bad_schedule_is_named(empty, setting):
    with pytest.raises(UserError, match=f"{next(iter(setting))} cannot be"):
        empty.configure(setting)


@pytest.mark.parametrize("blocks", [0, 1])
def test_a_training_resumes_from_its_checkpoint_to_the_same_weights(
    project, tmp_path, monkeypatch, blocks
):
    settings = {"final.steps": 150, "final.blocks": blocks, "final.block_steps": 4}
    twin = Project.open(shutil.copytree(project.root, tmp_path / "twin"))
    twin.configure(settings)
    twin.make("final_model")
    project.configure(settings)
    steps, loss = [], training.heatmap_loss

    def counted(*arguments):
        steps.append(None)
        if len(steps) == 29 + 4 * blocks:
            raise MemoryError
        return loss(*arguments)

    monkeypatch.setattr(training, "heatmap_loss", counted)
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(MemoryError):
        project.make("final_model")
    project.make("final_model")
    assert len(steps) == 30 + 4 * blocks + 1
    final = "outputs/final_model"
    assert snapshot(project.root / final) == snapshot(twin.root / final)
    assert not list((project.root / ".posewright/checkpoints").iterdir())


def test_kills_and_a_full_disk_leave_the_results_of_an_undisturbed_run(trained, figures, tmp_path):
    project, rng = make_project(tmp_path / "project", figures), np.random.default_rng(0)
    project.remove(figures, "test")
    adding = ("add", figures, "--as=test", "--range=73-84", "--actions", figures / "actions.csv")
    with start(project, *adding) as process:
        wait_for(lambda: process.poll() is not None or project.busy)
        process.kill()
    assert start(project, *adding).wait() == 0
    for line in ("features ...", "round_1_retrained_models ...", "promotion ..."):
        with start(project, "run") as process:
            assert f"{line}\n" in process.stderr  # reads up to that line
            time.sleep(rng.uniform(0, 0.1))
            process.kill()

    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000,) * 2)

    with start(project, "run", preexec_fn=no_room) as process:
        said = process.stderr.read()
    assert (process.returncode, "Traceback" in said) == (1, False)
    assert "final_model" in project.run().skipped
    assert snapshot(project.root) == snapshot(trained.root)
    assert json.loads(shell(project.root, "dvc", "status", "--json")) == {}
    assert shell(project.root, "git", "status", "--porcelain") == ""


def test_overlapping_commands_leave_nothing_current_that_is_of_older_data(project, tmp_path):
    write_figures(tmp_path / "more", 86)
    with start(project, "run", "--set=max_rounds=1") as first:
        assert "final_model ...\n" in first.stderr
        others = [
            start(
                project,
                "add",
                tmp_path / "more",
                "--as=weak",
                "--range=85-86",
                "--actions",
                tmp_path / "more/actions.csv",
            ),
            start(project, "run"),
        ]
        assert [each.communicate() and each.returncode for each in (first, *others)] == [0] * 3
    judged = project.sql("select count(distinct sample) as n from ledger")["n"][0]
    assert (judged, bool(project.status().stale)) in [(44, False), (42, True)]


def test_a_review_that_comes_and_goes_during_a_step_is_not_in_its_output(project, monkeypatch):
    first, second = (row["sample"] for row in project.label_next(2))
    project.review(first, "rejected")
    list_reviews = reviewing.list_reviews

    def disturbed(task):
        monkeypatch.undo()
        project.review(second, "rejected")
        summary = list_reviews(task)
        project.undo_review(second)
        return summary

    monkeypatch.setattr(reviewing, "list_reviews", disturbed)
    project.make("reviews")
    file = project.root / "outputs/reviews/reviews.parquet"
    assert project.sql("select sample from read_parquet(?)", str(file))["sample"].tolist() == [
        first
    ]
