"""The step that proposes poses for the pool."""

from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.poses import as_column, stack, with_poses
from posewright.models.action_models import ActionModels
from posewright.models.bank import FeatureBank, subjects_of
from posewright.models.heatmaps import Peaks, cached_heatmaps, find_peaks
from posewright.models.model import Model
from posewright.models.views import to_image
from posewright.selection.candidates import pose_scores, search
from posewright.steps.encoding import open_bank, planned_views
from posewright.steps.step import Task
from posewright.steps.task_data import actions_of, as_rows, draw, table
from posewright.store.layout import CANDIDATES
from posewright.store.summary import Summary


def propose_candidates(task: Task) -> Summary:
    bank, models = open_bank(task), ActionModels.read(task.inputs["models"])
    pool = table(task, "pool")
    choices = [models.choice(action) for action in pool["action"].fillna("")]
    pool = pool.assign(proposer=[c.folder for c in choices], model_note=[c.note for c in choices])
    views = min(task.params.candidates.views, planned_views(task))
    parts = [
        propose(task, bank, models.root / str(folder), rows, views)
        for folder, rows in pool.groupby("proposer")
    ]
    candidates = pd.concat(parts).sort_values(["sample", "rank"], ignore_index=True)
    candidates.to_parquet(task.out / CANDIDATES, index=False)

    first = candidates[candidates["rank"] == 0]
    by_action = first.groupby(actions_of(first)).agg(
        **{
            "samples": ("score", "size"),
            "mean score": ("score", "mean"),
            "model": ("model_note", "first"),
        }
    )
    confidence = stack(first["probability"], len(bank.skeleton.joints)).mean(axis=0)
    by_joint = pd.DataFrame(
        {"mean probability": confidence}, pd.Index(bank.skeleton.joints, name="joint")
    )
    return Summary(
        f"{len(candidates)} candidates for {len(pool)} samples.",
        {
            "candidates": len(candidates),
            "samples": len(pool),
            "mean best score": first["score"].mean(),
        },
        {"by action": as_rows(by_action), "by joint": as_rows(by_joint)},
        draw(task, "best candidates", first),
    )


def propose(
    task: Task, bank: FeatureBank, folder: Path, rows: pd.DataFrame, views: int
) -> pd.DataFrame:
    """One row for each candidate that the model in `folder` finds for the samples in `rows`."""
    params, model = task.params.candidates, Model.load(folder, encoder=bank.encoder)
    poses, probabilities = [], []
    for heatmaps, boxes in cached_heatmaps(model.head, bank, subjects_of(rows), views):
        for points, chances, box in zip(*find_peaks(heatmaps, params.peaks), boxes, strict=True):
            found, probability = search(Peaks(points, chances), params.min_peak, params.per_sample)
            poses.append(to_image(found, box))
            probabilities.append(probability)
    counts = [len(found) for found in poses]
    candidates = rows.iloc[np.repeat(np.arange(len(rows)), counts)].reset_index(drop=True)
    probability = np.concatenate(probabilities)
    doubt = rows["doubt"].to_numpy() if "doubt" in rows else np.zeros(len(rows))
    subject = model.card.is_subject(np.stack([each[0] for each in probabilities]), doubt)
    return with_poses(candidates, np.concatenate(poses)).assign(
        subject=np.repeat(subject, counts),
        model=model.card.hash,
        rank=np.concatenate([np.arange(count) for count in counts]),
        score=pose_scores(probability),
        probability=as_column(probability, candidates),
    )
