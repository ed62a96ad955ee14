import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import snapshot, write_noise
from safetensors.torch import load_file

from posewright import Model
from posewright.models.batching import batches
from posewright.models.muon import Muon
from posewright.models.quantising import Int8Linear, is_faster_in_int8
from posewright.models.views import averaged_views, pool_view_numbers
from posewright.store.layout import CACHE


def steps_of(project):
    card = read(project, "final_model/model.json")
    return card["earlier_steps"] + card["training"]["steps"]


def read(project, path):
    return json.loads((project.root / "outputs" / path).read_text())


@pytest.mark.parametrize(("pool", "share"), [(0, 0), (10, 0.5), (990, 0.75)])
def test_pseudo_labels_get_their_share_of_each_batch_up_to_a_limit(pool, share):
    drawn = batches(np.arange(10 + pool) >= 10, (60, 16), 0.75, 0, range(12), range(6))
    pseudo = drawn[..., 0] >= 10
    assert set(pseudo.mean(axis=1)) == {share}
    assert len(np.unique(drawn[~pseudo], axis=0)) == 10 * 12
    assert (drawn[pseudo][:, 1] < 6).all()


@pytest.mark.parametrize(
    ("count", "taught", "averaged"),
    [(2, {0, 1}, 2), (4, {0, 1, 4, 5}, 2), (5, {0, 1, 2, 4, 5}, 3), (8, {*range(8)}, 4)],
)
def test_a_pool_with_few_views_is_proposed_from_easy_ones_and_taught_on_hard_ones(
    count, taught, averaged
):
    drawn = batches(np.ones(10, bool), (10, 16), 0.75, 0, range(12), pool_view_numbers(count))
    assert set(drawn[..., 1].flat) == taught
    assert averaged_views(4, count) == averaged


def test_a_run_reads_no_view_of_the_pool_but_those_that_were_planned(trained):
    pool = set(pd.read_parquet(trained.root / "outputs/splits/pool.parquet")["sample"])
    cached = (file.name.split("-") for file in (trained.root / CACHE).iterdir())
    assert {int(view) for _, sample, _, view in cached if sample in pool} == {0, 1, 4, 5}


def test_muon_steps_as_pytorchs_own_does():
    torch.manual_seed(0)
    start, target = torch.randn(2, 24, 8)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    optimisers = {
        ours: Muon([ours], [], 0.05, 0.2, torch.float32),
        theirs: torch.optim.Muon([theirs], 0.05, 0.2, adjust_lr_fn="match_rms_adamw"),
    }
    for weight, optimiser in optimisers.items():
        for _ in range(5):
            optimiser.zero_grad()
            (weight - target).square().sum().backward()
            optimiser.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()


@pytest.mark.parametrize(
    ("precision", "dtype"), [("fp32", torch.float32), ("bf16", torch.bfloat16)]
)
def test_an_8_bit_layer_is_close_for_large_small_empty_and_saturating_tokens(precision, dtype):
    if not is_faster_in_int8(precision):
        pytest.skip("the processor lacks the instructions")
    torch.manual_seed(0)
    layer = torch.nn.Linear(64, 32, bias=False)
    layer.weight.data[0] = 0.1
    tokens = torch.cat([torch.randn(3, 64) * torch.tensor([[1e3], [1e-3], [0]]), torch.ones(1, 64)])
    errors = (Int8Linear(layer, dtype)(tokens.to(dtype)) - layer(tokens)).norm(dim=1)
    assert (errors <= 0.03 * layer(tokens).norm(dim=1)).all()


def test_fine_tuned_blocks_travel_with_the_model(cli, project, figures, tmp_path):
    project.run({"final.blocks": 2, "final.block_steps": 6, "final.block_rate": 1e-4})
    folder = shutil.copytree(project.root / "outputs/final_model", tmp_path / "model")
    model, name = Model.load(folder), "attn.qkv.weight"
    tuned = model.encoder.tuned.state_dict()[f"1.{name}"]
    assert (tuned - load_file(folder / "encoder.safetensors")[f"blocks.2.{name}"]).abs().max() > 0
    assert not model.finder.encoder.tuned
    out = tmp_path / "poses.csv"
    cli("predict", figures, "--range", "73-84", "--model", folder, "--out", out)
    score = cli("evaluate", "--truth", figures, "--predictions", out)["pck"]
    assert score == pytest.approx(project.status().final["test_pck"], abs=3)
    assert score > 25  # untrained: 10


def test_few_samples_limit_the_steps_alike_with_and_without_pseudo_labels(project):
    steps = []
    for rounds in (1, 0):
        project.run({"training.passes": 4, "max_rounds": rounds})
        steps.append(steps_of(project))
    assert steps == [(27 + 42) * 4 * 4 / 8] * 2


def test_a_budget_too_small_to_train_in_leaves_every_output(cli, project):
    before = snapshot(project.root / "outputs")
    message = cli("-C", project.root, "run", "--budget", "0.01", fails=True)
    assert "budget.minutes is 0.01, but the shortest run" in message
    assert snapshot(project.root / "outputs") == before


def test_a_budget_becomes_a_recorded_step_count(project, monkeypatch):
    from posewright.models.speed import Speeds
    from posewright.steps import budgeting

    monkeypatch.setattr(budgeting, "measure", lambda *_: Speeds(view=0.01, step=1))
    project.run({"budget.minutes": 5})
    effort = read(project, "budget/effort.json")
    assert 0.1 < effort < 0.7
    assert steps_of(project) == round(180 * effort)
    assert 4 < read(project, "budget/summary/summary.json")["facts"]["estimate (minutes)"] <= 5

    monkeypatch.undo()
    assert project.run().ran == []
    assert project.run({"budget.minutes": None, "budget.effort": effort}).ran == ["budget"]


def test_a_budget_cuts_a_large_pool_to_its_tagged_and_reviewed_images(cli, project, monkeypatch):
    def pool_at(effort):
        project.configure({"budget.effort": effort})
        project.make("splits")
        return pd.read_parquet(project.root / "outputs/splits/pool.parquet")

    monkeypatch.setattr("posewright.store.plan._FEWEST_IMAGES", 10)
    (folder := project.root.parent / "untagged").mkdir()
    for seed in range(18):
        write_noise(folder / f"{seed}.png", seed)
    project.add(folder, "unlabelled")
    whole = pool_at(1)
    reviewed, other = whole["sample"][whole["action"].isna()].head(2)
    project.review(reviewed, "rejected", author="Ada")

    half, tenth = pool_at(0.5), pool_at(0.1)
    assert (len(whole), len(half), len(tenth)) == (60, 30 + 1, 10 + 1)
    assert set(tenth["sample"]) < set(half["sample"])
    assert half["sample"][half["action"].isna()].tolist() == [reviewed]
    assert (
        "on 10 of the pool's 60 images" in read(project, "budget/summary/summary.json")["headline"]
    )
    assert "The budget leaves it out" in cli("-C", project.root, "explain", other, text=True)
    assert not project.explain(reviewed).over_budget


def test_two_processes_fine_tune_the_blocks_as_one_does(project):
    changes, name = [], "1.attn.qkv.weight"
    for devices in (1, 2):
        shutil.rmtree(project.root / "outputs/final_model")
        project.configure({"final.blocks": 2, "final.block_steps": 4, "compute.devices": devices})
        project.make("final_model")
        folder = project.root / "outputs/final_model"
        before = load_file(folder / "encoder.safetensors")["blocks.2.attn.qkv.weight"]
        changes.append((load_file(folder / "blocks.safetensors")[name] - before).flatten())
    assert 0.5 < torch.cosine_similarity(*changes, dim=0) < 1


def test_a_full_cache_disk_is_named_before_any_view_is_encoded(project, cli, monkeypatch):
    shutil.rmtree(project.root / CACHE)
    usage = shutil.disk_usage(project.root)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    message = cli("-C", project.root, "run", "--set", "features.views=5", fails=True)
    assert "the feature cache does not fit on its disk" in message
    assert not any((project.root / CACHE).iterdir())
