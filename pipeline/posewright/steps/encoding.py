"""The step that fills the feature cache, and how later steps open it."""

from typing import Any

import pandas as pd

from posewright.data.images import read_image
from posewright.data.poses import BOX, poses_of
from posewright.evaluation.figures import SHEET_SIZE, sheet_of_views
from posewright.models.bank import FeatureBank, subjects_of
from posewright.models.encoder import Encoder, pretrained_encoder
from posewright.models.hardware import Hardware
from posewright.models.views import PLAIN_VIEWS, plan_views
from posewright.steps.step import Task
from posewright.steps.task_data import skeleton_of
from posewright.store.files import hash_file, hash_value, read_json, write_json
from posewright.store.layout import CACHE
from posewright.store.stamps import code_version
from posewright.store.summary import Summary

_PLAN = "plan.json"


def open_encoder(task: Task) -> Encoder:
    return pretrained_encoder(task.params.encoder, Hardware.choose(task.params.compute), task.root)


def open_bank(task: Task) -> FeatureBank:
    params, encoder = task.params, open_encoder(task)
    key = hash_value(
        [
            params.encoder.model_dump(exclude={"weights"}),
            hash_file(encoder.weights),
            code_version(FeatureBank.__module__),
        ]
    )
    cap = params.features.cache_gb * 1e9
    return FeatureBank(encoder, skeleton_of(task), task.images, task.root / CACHE, key, cap)


def planned_views(task: Task) -> int:
    return int(read_json(task.inputs["plan"])["views"])


def encode_views(task: Task) -> Summary:
    bank = open_bank(task)
    train, pool, validation, test = (
        pd.read_parquet(task.inputs["splits"] / f"{name}.parquet")
        for name in ("train", "pool", "validation", "test")
    )
    trainable = subjects_of(train) + subjects_of(pool)
    scored = subjects_of(validation) + subjects_of(test)
    room = (bank.capacity - PLAIN_VIEWS * len(scored)) // len(trainable)
    views = max(PLAIN_VIEWS, min(task.params.features.views, room))
    wanted = [(subject, view) for subject in trainable for view in range(views)]
    wanted += [(subject, view) for subject in scored for view in range(PLAIN_VIEWS)]
    bank.fill(wanted)
    write_json(task.out / _PLAN, {"views": views, "key": bank.key})

    first, skeleton = train.iloc[0], bank.skeleton
    example = sheet_of_views(
        read_image(task.images / first["image"]),
        first[BOX].to_numpy(float),
        poses_of(train.head(1), len(skeleton.joints))[0],
        plan_views(first["sample"], min(views, SHEET_SIZE), skeleton),
        skeleton,
    )
    facts: dict[str, Any] = {
        "encoder": task.params.encoder.name,
        "views per sample": views,
        "views": len(wanted),
        "cache (GB)": min(len(wanted) / max(bank.capacity, 1), 1) * task.params.features.cache_gb,
    }
    capped = " (held down by features.cache_gb)" if views < task.params.features.views else ""
    return Summary(
        f"{views} views of each sample{capped}.", facts, {}, {"views-sheet.jpg": example}
    )
