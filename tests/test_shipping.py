import json
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import CHECKOUT, JOINTS, cloned, commit, shell, snapshot
from PIL import Image

from posewright import Model, Project, UserError
from posewright.data.formats import read_dataset
from posewright.data.images import read_image
from posewright.evaluation.metrics import pck
from posewright.models.bank import FeatureBank, subjects_of
from posewright.models.hints import Teacher
from posewright.models.lens import Lens, token_centres
from posewright.models.student import Student
from posewright.params import ComputeParams
from posewright.store.layout import CACHE
from posewright_assets.definitions import project_definitions


@pytest.fixture(scope="module")
def shipped(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped")
    project = Project.open(shutil.copytree(trained.root, folder / "project"))
    project.export_model(folder / "model")
    return project, folder / "model"


@pytest.fixture
def unseen(figures):
    dataset = read_dataset(figures, span="73-84")
    return [picture.path for picture in dataset.pictures], dataset


def in_full(folder, copy):
    card = json.loads((shutil.copytree(folder, copy) / "model.json").read_text())
    (copy / "model.json").write_text(json.dumps(card | {"onnx": "model.onnx"}))
    return copy


def test_no_run_distils_a_student_unasked(project):
    assert "student" not in project.run().skipped
    definitions = project_definitions(project)
    assert definitions.resolve_implicit_global_asset_job_def().execute_in_process().success
    assert not (project.root / "outputs/student").exists()


def test_dagster_materializes_the_student_alone(shipped):
    job = project_definitions(shipped[0]).resolve_job_def("distil")
    (event,) = job.execute_in_process().get_asset_materialization_events()
    assert event.materialization.metadata["teacher"].value == shipped[0].model().card.hash


def test_the_student_learns_from_labels_and_the_pool_alone(shipped, unseen):
    project, folder = shipped
    outputs = project.root / "outputs"
    learned = pd.read_parquet(outputs / "student/training_set.parquet").set_index("sample")["kind"]
    train, pool = (pd.read_parquet(outputs / f"splits/{n}.parquet") for n in ("train", "pool"))
    assert set(learned.index[learned == "label"]) == set(train["sample"])
    assert set() < set(learned.index[learned != "label"]) <= set(pool["sample"])
    model, truth = Model.load(folder), np.stack([one.pose for one in unseen[1].instances])
    poses = model.predict(unseen[0]).poses
    scores = [pck(p, truth, model.skeleton, 0.5).pck for p in (poses, np.roll(poses, 1, axis=0))]
    assert scores[0] > scores[1] + 5


def test_a_hint_is_what_the_teacher_saw_at_that_spot_of_the_subject(trained):
    model, rows = trained.model(), pd.read_parquet(trained.root / "outputs/splits/train.parquet")
    lens, subjects = Lens(model.encoder.grid, model.card.tokens), subjects_of(rows)
    images, cache = trained.runner().images, trained.root / CACHE
    bank = FeatureBank(model.encoder, lens, model.skeleton, images, cache, "none is kept", 0)
    teacher, seen = Teacher(model.head, bank, subjects), bank.read([(subjects[3], 1)])
    with torch.no_grad(), model.encoder.hardware.autocast():
        own = model.head.traced(seen.features, seen.tokens)[1].float()
    places = token_centres(seen.tokens.numpy(), lens.grid) @ np.linalg.inv(seen.matrices[0, :, :2])
    places, row = torch.tensor(places, dtype=torch.float32), torch.tensor([3])
    guesses = (own - teacher.mean) / teacher.spread
    assert teacher.loss(guesses, row, torch.tensor([True]), places) < 1e-3
    assert teacher.loss(guesses, row, torch.tensor([False]), places) > 0.05
    assert teacher.loss(guesses, row, torch.tensor([True]), places + 9) == 0


def test_the_exported_student_agrees_with_the_trained_one(shipped, unseen, tmp_path):
    trained = Model.load(shipped[0].root / "outputs/student", ComputeParams(precision="fp32"))
    exported = Model.load(in_full(shipped[1], tmp_path / "full"))
    whole = [[(0, 0, *Image.open(file).size)] for file in unseen[0]]
    first, second = (model.predict(unseen[0], whole).poses for model in (trained, exported))
    assert np.abs(first - second).max() < 0.1


def test_predicting_from_images_starts_without_pandas(shipped, figures, tmp_path):
    command = (sys.executable, "-X", "importtime", "-m", "posewright", "predict")
    options = (figures / "images/im0001.jpg", "--model", shipped[1], "--out", tmp_path / "p.csv")
    report = subprocess.run([*command, *options], capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +(\w+)$", report, re.MULTILINE))
    assert imported & {"onnxruntime", "pandas", "torch"} == {"onnxruntime"}


def test_the_light_package_is_enough_to_predict(shipped, figures, tmp_path, cli):
    whole, light = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (CHECKOUT, CHECKOUT / "predict")
    )
    assert light["version"] == whole["version"]
    assert set(light["dependencies"]) < set(whole["dependencies"])
    others = {
        re.match(r"[\w.-]+", one)[0] for one in {*whole["dependencies"]} - {*light["dependencies"]}
    }
    absent = [module for module, names in packages_distributions().items() if others & {*names}]
    assert {"torch", "dagster", "dvc", "sklearn"} < set(absent)
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); "
        "from posewright.cli.main import program; program()"
    )
    command = (sys.executable, "-c", program, "predict", figures, "--out", "poses.csv", "--model")
    shell(tmp_path, *command, shipped[1])
    scored = cli("evaluate", "--truth", figures, "--predictions", tmp_path / "poses.csv")
    assert scored["samples"] == 84
    assert str(CHECKOUT).encode() not in (shipped[1] / "model.onnx").read_bytes()
    with pytest.raises(AssertionError, match=r"^posewright: torch is not installed"):
        shell(tmp_path, *command, shipped[0].served_folder())


def test_the_docs_example_for_plain_onnx_runtime_gives_the_same_pose(shipped, unseen, tmp_path):
    code = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/shipping.md").read_text(), re.S)[1]
    folder = in_full(shipped[1], tmp_path / "student")
    shutil.copy(unseen[0][0], tmp_path / "photo.jpg")
    lines = shell(tmp_path, sys.executable, "-c", code).splitlines()
    assert tuple(line.split()[0] for line in lines) == JOINTS
    plain = np.array([line.split()[1:3] for line in lines], float)
    own = Model.load(folder).predict([unseen[0][0]], [[(0, 0, *Image.open(unseen[0][0]).size)]])
    assert np.median(np.linalg.norm(plain - own.poses[0], axis=1)) < 1


def test_a_small_subject_gets_a_closer_look(shipped):
    def corners_of_the_dark(pixels):
        found = [np.argwhere(square[..., 0] < 60)[:, ::-1] for square in pixels]
        return np.array([[[*d.min(0), 1]] * 7 + [[*d.max(0), 1]] * 7 for d in found], float)

    image = np.full((900, 1200, 3), 255, np.uint8)
    image[300:420, 700:780] = 0
    card = Model.load(shipped[1]).card
    errors = [
        np.abs(student.predict([image]).poses[0, [0, -1]] - [[700, 300], [779, 419]]).max()
        for zooms in (True, False)
        for student in [Student(card.model_copy(update={"zooms": zooms}), corners_of_the_dark)]
    ]
    assert errors[0] < 4 < errors[1]


def test_a_camera_may_fill_the_same_array_again(shipped, unseen):
    frames, model = [read_image(file)[:100, :100] for file in unseen[0]], Model.load(shipped[1])

    def camera(buffer):
        for frame in frames:
            buffer[:] = frame
            yield buffer

    again = model.predict(camera(frames[0].copy())).poses
    np.testing.assert_array_equal(again, model.predict(frames).poses)


def test_a_clone_pulls_the_student(shipped, tmp_path):
    project = Project.open(shutil.copytree(shipped[0].root, tmp_path / "first"))
    commit(project.root)
    clone = cloned(project, tmp_path / "clone")
    shell(clone.root, "dvc", "pull")
    assert clone.make("student") == []


def test_an_export_overwrites_nothing_and_names_what_is_wrong(shipped, empty, tmp_path, cli):
    before, export = snapshot(shipped[1]), ("export", "model", "--format", "onnx", "--out")
    assert "is there already" in cli("-C", shipped[0].root, *export, shipped[1], fails=True)
    assert snapshot(shipped[1]) == before
    assert "no promoted model" in cli("-C", empty.root, *export, tmp_path / "new", fails=True)
    broken = in_full(shipped[1], tmp_path / "broken")
    (broken / "model.onnx").write_bytes(b"half")
    with pytest.raises(UserError, match="not a whole ONNX model"):
        Model.load(broken)


def test_two_processes_distil_as_one_does(project):
    losses = []
    for devices in (1, 2):
        shutil.rmtree(project.root / "outputs/student", ignore_errors=True)
        project.configure({"student.steps": 20, "compute.devices": devices})
        project.make("student")
        losses.append(pd.read_csv(project.root / "outputs/student/loss.csv")["loss"].to_numpy())
    assert not np.array_equal(*losses)  # the first of two sees half of each batch
    assert losses[1][-5:].mean() == pytest.approx(losses[0][-5:].mean(), rel=0.1)
    assert losses[1][-5:].mean() < 0.95 * losses[1][0]
