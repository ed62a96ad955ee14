import gc
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from helpers import DEEP, TINY, make_project, write_routine, write_shapes
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from posewright import Project
from posewright.cli.main import main
from posewright.data.figures import write_figures

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

gc.set_threshold(200_000)  # as the command does
expect.set_options(timeout=30_000)
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None)
settings.load_profile("seeded")

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["DVC_NO_ANALYTICS"] = "1"


def pytest_collection_modifyitems(items):
    """Files that train come first, so that the workers end together."""
    training = {item.path for item in items if {"figures", "given"} & {*item.fixturenames}}
    items.sort(key=lambda item: item.path not in training)


@pytest.fixture(scope="session")
def real_data():
    if "POSEWRIGHT_DATA" not in os.environ:
        pytest.skip("POSEWRIGHT_DATA does not name the folder of real data")
    return Path(os.environ["POSEWRIGHT_DATA"])


@pytest.fixture(scope="session")
def figures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources") / "figures"
    write_figures(folder, 84)
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory, figures):
    """A project that has run. Tests that change it take `project`."""
    project = make_project(tmp_path_factory.mktemp("trained") / "project", figures)
    project.run()
    return project


@pytest.fixture(scope="session")
def classified(tmp_path_factory):
    """A project of class folders alone that has run."""
    folder = tmp_path_factory.mktemp("classified")
    project = Project.create(folder / "project", TINY | DEEP)
    project.add(write_shapes(folder / "train", range(16)), "weak")
    project.add(write_shapes(folder / "test", range(16, 20)), "test")
    project.run()
    return project


@pytest.fixture(scope="session")
def routine(tmp_path_factory):
    return write_routine(tmp_path_factory.mktemp("videos") / "routine.mp4")


@pytest.fixture
def project(trained, tmp_path):
    return Project.open(shutil.copytree(trained.root, tmp_path / "copy"))


@pytest.fixture
def empty(tmp_path):
    return Project.create(tmp_path / "empty")


@pytest.fixture
def cli(capsys):
    """Runs a command and returns its JSON; with `fails`, its message."""

    def run(*arguments, fails=False, text=False):
        capsys.readouterr()
        status = main([*map(str, arguments), *([] if text else ["--json"])])
        out, err = capsys.readouterr()
        assert (status != 0) == fails, err
        return err if fails else out if text else json.loads(out)

    return run


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        context = browser.new_context(viewport={"width": 1600, "height": 1000})
        context.set_default_timeout(60_000)
        context.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.abort())
        yield context.new_page()
        browser.close()
