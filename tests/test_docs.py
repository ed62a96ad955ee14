import os
import re
import shlex
import shutil

import pytest
from helpers import CHECKOUT, DEEP, TINY, write_shapes

from posewright import Project
from posewright.cli.main import _parser
from posewright.store.params_file import load_params

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
ELSEWHERE = re.compile(r"posewright (ui|annotate|study|tune)|worker|compute\.broker")
"""Servers and long searches, which are only parsed here. Each has tests of its own."""
SHORT = {"training.steps": 5, "final.steps": 5, "max_rounds": 0, "features.views": 2}


def shown(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text().replace("\\\n", ""), re.DOTALL)
    parts = (part for block in blocks for part in re.split("\n|&&", re.sub(" #.*", "", block)))
    return [p.strip() for p in parts if re.match(r"\s*(posewright|cd) ", p) and "cd copy" not in p]


def test_the_commands_that_the_docs_show_work(cli, figures, routine, tmp_path, monkeypatch):
    home, done = tmp_path / "home", set()
    write_shapes(home / "photos", range(4))
    (home / "photos/star").rename(home / "photos/golf")
    (home / "photos/golf/0.png").rename(home / "photos/golf/swing.jpg")
    shutil.copytree(home / "photos", home / "poses")
    shutil.copytree(home / "photos/arch", home / "new-photos")
    shutil.copytree(figures, home / "export")
    shutil.copy(routine, home / "practice.mp4")

    def follow(page):
        for line in shown(page):
            program, *words = shlex.split(line.replace("[HASH]", "").replace("~/", f"{home}/"))
            if program == "cd":
                os.chdir(words[0])
            elif ELSEWHERE.search(line):
                _parser().parse_args(words)
            elif words[0] == "init":
                project = Project.open(cli(*words)["project"])
                small = TINY | DEEP | SHORT | {"student.steps": 2}
                del small["student.backbone"]  # no other test has the default one
                text = load_params(project.root / "params.yaml", small)[1]
                (project.root / "params.yaml").write_text(text)
            elif words[0] != "export" or line not in done:
                cli(*words, text=True)
            done.add(line)

    (home / "checkout").mkdir()
    monkeypatch.chdir(home / "checkout")
    follow(PAGES[0])
    first = Project.open()
    assert {"poses.csv", "highlights"} <= {file.name for file in first.root.iterdir()}
    assert (first.root / "../student/model.onnx").exists()
    first.run({"final.steps": 9, "promotion.tolerance": 100})
    first.rollback()  # to have a model to promote
    for page in sorted(PAGES[1:], key=lambda page: page.name == "data.md"):  # it removes the data
        os.chdir(first.root)
        follow(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], file
