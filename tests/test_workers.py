import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
from helpers import LOCAL, answers, make_project, snapshot, wait_for

from posewright import UserError
from posewright.steps.broker import PASSWORD
from posewright.store.layout import CACHE, CHECKPOINTS

SECRET = "p@ss/w:rd"


def free_port():
    with socket.create_server((LOCAL, 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(*command):
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def broker(tmp_path, monkeypatch):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not on PATH")
    monkeypatch.setenv(PASSWORD, SECRET)
    port, options = free_port(), ("--bind", LOCAL, "--requirepass", SECRET, "--dir", tmp_path)
    with running("redis-server", "--port", port, *options):
        wait_for(lambda: answers(port))
        yield f"redis://{LOCAL}:{port}/0"


def test_workers_give_the_local_results_though_one_is_killed(trained, figures, broker, tmp_path):
    settings = {"compute.broker": broker, "compute.patience": 8}
    project = make_project(tmp_path / "shared", figures, **settings)
    command, last = ("posewright", "-C", project.root), "round_1_candidates"
    with running(*command, "worker") as first, running(*command, "step", last) as run:
        wait_for(lambda: run.poll() or any((project.root / CACHE).glob("*-*")), pause=0.02)
        first.kill()
        assert any((project.root / CHECKPOINTS).glob("features/*/*/.*.partial"))
        with running(*command, "worker"), running(*command, "worker"):
            assert run.wait(400) == 0
    made = snapshot(project.root / "outputs")
    assert "round_1/candidates/candidates.parquet" in made
    assert made.items() < snapshot(trained.root / "outputs").items()
    files = (file for file in project.root.rglob("*") if file.is_file())
    assert not [file for file in files if SECRET.encode() in file.read_bytes()]


def test_a_workers_failure_reaches_the_run(project, broker, cli):
    project.configure({"compute.broker": broker})
    pool = project.catalog().rows("select image from ledger limit 1")
    (project.runner().images / pool[0]["image"]).unlink()
    shutil.rmtree(project.root / CACHE)
    with running("posewright", "-C", project.root, "worker"):
        message = cli("-C", project.root, "run", "--set", "candidates.peaks=2", fails=True)
    assert f"{pool[0]['image']}: No such file" in message
    assert "Traceback" not in message


def test_a_broker_that_cannot_be_used_is_named_before_any_change(project, broker, monkeypatch):
    before = snapshot(project.root)
    with pytest.raises(UserError, match=f"cannot reach Redis at redis://{LOCAL}"):
        project.run({"seed": 1, "compute.broker": f"redis://{LOCAL}:{free_port()}"})
    monkeypatch.delenv(PASSWORD)
    with pytest.raises(UserError, match=f"password. Put it in {PASSWORD}"):
        project.run({"seed": 1, "compute.broker": broker})
    with pytest.raises(UserError, match=PASSWORD) as refusal:
        project.run({"compute.broker": broker.replace("//", "//:hidden@")})
    assert "hidden" not in str(refusal.value)
    with pytest.raises(UserError, match=r"set compute\.broker"):
        project.work()
    assert snapshot(project.root) == before
