"""The step that fills the feature cache, and how later steps open it."""

from itertools import product
from typing import Any

import pandas as pd

from posewright.data.images import read_image
from posewright.data.poses import BOX, poses_of
from posewright.evaluation.figures import SHEET_SIZE, sheet_of_views
from posewright.models.bank import FeatureBank, subjects_of
from posewright.models.encoder import Encoder, pretrained_encoder
from posewright.models.hardware import Hardware
from posewright.models.lens import Lens
from posewright.models.views import PLAIN_VIEWS, pool_view_numbers
from posewright.steps.shards import fan_out, in_parts
from posewright.steps.step import Task
from posewright.steps.task_data import plan_of, skeleton_of
from posewright.store.files import hash_file, hash_value, read_json
from posewright.store.layout import CACHE
from posewright.store.plan import PLAN, Plan, views_at
from posewright.store.stamps import code_version
from posewright.store.summary import Summary

_BATCHES_IN_SHARD = 64


def open_encoder(task: Task) -> Encoder:
    return pretrained_encoder(task.params.encoder, Hardware.choose(task.params.compute), task.root)


def open_bank(task: Task, lens: Lens | None = None) -> FeatureBank:
    params, encoder = task.params, open_encoder(task)
    key = hash_value(
        [encoder.key, hash_file(encoder.weights), code_version(FeatureBank.__module__)]
    )
    cap = params.features.cache_gb * 1e9
    lens = lens or Lens(encoder.grid, plan_of(task).tokens)
    return FeatureBank(encoder, lens, skeleton_of(task), task.images, task.root / CACHE, key, cap)


def encode_views(task: Task) -> Summary:
    train, pool, validation, test = (
        pd.read_parquet(task.inputs["splits"] / f"{name}.parquet")
        for name in ("train", "pool", "validation", "test")
    )
    params, effort = task.params.features, read_json(task.inputs["effort"])
    usual = train if len(train) else pool
    lens = Lens.choose(params.tokens, usual[BOX].to_numpy(float), open_encoder(task).grid)
    bank, (asked, for_pool) = open_bank(task, lens), views_at(params, effort, len(pool))
    for_pool = for_pool if len(train) else PLAIN_VIEWS  # all that a classifier reads
    scored = subjects_of(validation) + subjects_of(test)
    room = bank.capacity - PLAIN_VIEWS * len(scored)
    fitting = (
        n for n in range(asked, 1, -1) if n * len(train) + min(n, for_pool) * len(pool) <= room
    )
    views = next(fitting, PLAIN_VIEWS)
    plan = Plan(views, min(views, for_pool), lens.tokens, effort, bank.key)
    wanted = [*product(subjects_of(train), range(views))]
    wanted += product(subjects_of(pool), pool_view_numbers(plan.pool_views))
    wanted += product(scored, range(PLAIN_VIEWS))
    plan.write(task.out)
    missing = pd.DataFrame(
        [(*subject[:2], *subject.box, view) for subject, view in bank.make_room(wanted)],
        columns=["sample", "image", *BOX, "view"],
    )
    parts = in_parts(missing, _BATCHES_IN_SHARD * bank.encoder.hardware.batch)
    list(fan_out(task.reading(plan=task.out / PLAN), _encode, parts, "encoding views"))

    first, skeleton = usual.iloc[0], bank.skeleton
    box, shown = first[BOX].to_numpy(float), views if len(train) else plan.pool_views
    example = sheet_of_views(
        read_image(task.images / first["image"]),
        box,
        poses_of(train.head(1), len(skeleton.joints)).reshape(-1, 2),
        lens.views(first["sample"], box, range(min(shown, SHEET_SIZE)), skeleton),
        lens.grid,
        skeleton,
    )
    facts: dict[str, Any] = {
        "encoder": task.params.encoder.name,
        "views per labelled sample": views,
        "views per sample in the pool": plan.pool_views,
        "tokens per view": lens.tokens,
        "views": len(wanted),
        "cache (GB)": min(len(wanted) / max(bank.capacity, 1), 1) * task.params.features.cache_gb,
    }
    capped = " (held down by features.cache_gb)" if views < asked else ""
    headline = f"{shown} views of each {'labelled ' * bool(len(train))}sample{capped}."
    return Summary(headline, facts, {}, {"views-sheet.jpg": example})


def _encode(task: Task, rows: pd.DataFrame) -> None:
    open_bank(task).fill(list(zip(subjects_of(rows), rows["view"].tolist(), strict=True)))
