import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import JOINTS, shell
from PIL import Image

from posewright import Model, UserError
from posewright.params import ComputeParams


def test_predict_and_evaluate_agree_with_the_report(cli, trained, figures, tmp_path):
    out = tmp_path / "poses.csv"
    cli("-C", trained.root, "predict", figures, "--range", "73-84", "--out", out)
    table = pd.read_csv(out)
    assert list(table) == ["image", "frame", "instance", "joint", "x", "y", "confidence"]
    assert table["joint"].tolist() == list(JOINTS) * 12
    score = cli("evaluate", "--truth", figures, "--predictions", out)
    assert score["pck"] == pytest.approx(trained.status().final["test_pck"], abs=3)


def test_an_unreadable_image_gets_nan_rows(cli, trained, figures, tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"no image")
    shutil.copy(figures / "images" / "im0001.jpg", tmp_path / "b.jpg")
    report = cli("-C", trained.root, "predict", tmp_path, "--out", tmp_path / "p.csv")
    assert "a.jpg" in report["problems"][0]
    found = pd.read_csv(tmp_path / "p.csv").groupby("image")["x"].count()
    assert found.to_dict() == {"a.jpg": 0, "b.jpg": 14}


def test_a_model_folder_loads_alone(trained, figures, tmp_path):
    shutil.copytree(trained.status().model, tmp_path / "model")
    image = figures / "images" / "im0080.jpg"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    command = ["posewright", "predict", image, "--model", "model", "--out", "p.csv"]
    subprocess.run(command, cwd=tmp_path, env=offline, check=True)
    alone = pd.read_csv(tmp_path / "p.csv")[["x", "y"]].to_numpy()
    assert alone == pytest.approx(trained.model().predict([image]).poses[0], abs=0.001)


def test_poses_are_in_the_pixels_of_the_image_that_was_given(trained, figures):
    model, image = trained.model(), Image.open(figures / "images" / "im0080.jpg")
    small, large = model.predict([np.array(image), np.array(image.resize((640, 640)))]).poses
    assert np.median(np.abs((large + 0.5) / 4 - 0.5 - small)) < 1


def test_a_model_gives_the_same_poses_in_either_precision(trained, figures):
    images, folder = sorted((figures / "images").iterdir())[-4:], trained.status().model
    full, half = (
        Model.load(folder, ComputeParams(precision=precision)).predict(images).poses
        for precision in ("fp32", "bf16")
    )
    assert 0 < np.median(np.abs(full - half)) < 0.5


def test_predict_explains_what_it_takes(trained, tmp_path):
    with pytest.raises(UserError, match="list of images"):
        trained.model().predict("a.jpg")
    with pytest.raises(UserError, match="uint8 RGB"):
        trained.model().predict([np.zeros((9, 9))])
    with pytest.raises(UserError, match="not a whole model folder"):
        Model.load(tmp_path)


def test_predict_before_any_run_says_what_to_do(cli, empty, figures, tmp_path):
    message = cli("-C", empty.root, "predict", figures, "--out", tmp_path / "p.csv", fails=True)
    assert "no promoted model" in message


def test_explain_traces_a_pseudo_label_to_its_models(cli, trained, figures):
    row = trained.ledger().query("round == 2 and decision != 'rejected'").iloc[0]
    name = row["source"].rpartition("/")[2]
    lineage = cli("-C", trained.root, "explain", figures / "images" / name)
    assert lineage == cli("-C", trained.root, "explain", name)
    assert lineage == cli("-C", trained.root, "explain", row["sample"])
    kept = [d for d in lineage["decisions"] if d["decision"] != "rejected"][-1]
    assert (kept["round"], kept["action_by"], kept["selector"]) == (
        2,
        "actions.csv",
        row["selector"],
    )
    assert kept["keypoints"] == np.column_stack([row["x"], row["y"]]).tolist()
    cards = trained.root.glob("outputs/round_1/retrained_models/**/model.json")
    assert kept["model"] in [json.loads(card.read_text())["hash"] for card in cards]
    final = lineage["trained"][-1]
    assert (final["step"], final["round"]) == ("final_model", 2)
    assert final["model"] == trained.model().card.hash
    assert f"Round 2: {row['decision']}" in cli("-C", trained.root, "explain", name, text=True)


def test_explain_shows_that_no_model_saw_a_test_image(cli, trained):
    lineage = cli("-C", trained.root, "explain", "im0080.jpg")
    assert (lineage["role"], lineage["decisions"], lineage["trained"]) == ("test", [], [])
    assert "no sample" in cli("-C", trained.root, "explain", "other.jpg", fails=True)


def test_inspect_gives_the_size_of_one_image(cli, tmp_path):
    Image.new("RGB", (30, 20)).save(tmp_path / "a.png")
    report = cli("inspect", tmp_path / "a.png")
    assert (report["width"], report["height"], report["frames"]) == (30, 20, 1)


def test_commands_with_no_work_import_no_heavy_library(trained):
    trained.run()
    program = (
        "import sys; from posewright.cli.main import main; main(['status']); main(['run']); "
        "print({'torch', 'pandas', 'dvc', 'dagster'} & set(sys.modules))"
    )
    assert shell(trained.root, sys.executable, "-c", program).endswith("set()\n")


def test_the_demo_runs_in_its_own_git_and_says_where_to_look(cli, empty):
    quick = {"encoder.image_size": 56, "features.views": 2, "max_rounds": 1, "actions.steps": 1}
    quick |= dict.fromkeys(("training.steps", "retraining.steps", "final.steps"), 20)
    quick |= {"render.weak": 24, "render.test": 6, "encoder.blocks": [3]}
    settings = [f"--set={key}={value}" for key, value in quick.items()]
    text = cli("demo", empty.root / "demo", *settings, text=True)
    assert "Everything is up to date" in text
    assert "Where to look" in text
    assert shell(empty.root / "demo", "git", "status", "--porcelain") == ""
    assert "Promote model" in shell(empty.root / "demo", "git", "log", "--format=%s")
    assert "is not empty" in cli("demo", empty.root, fails=True)
