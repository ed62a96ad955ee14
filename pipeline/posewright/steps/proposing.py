"""The step that proposes poses for the pool and, for the selector to learn from, for labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.poses import as_column, poses_of, stack, with_poses
from posewright.evaluation.metrics import joint_hits, percent, tolerances
from posewright.models.action_models import ActionModels
from posewright.models.bank import FeatureBank, subjects_of
from posewright.models.heatmaps import ALL_STAGES, Peaks, cached_heatmaps, cached_poses, find_peaks
from posewright.models.model import Model
from posewright.models.views import to_image
from posewright.params import CandidateParams
from posewright.selection.candidates import pose_scores, search
from posewright.selection.evidence import heatmap_evidence
from posewright.steps.encoding import open_bank
from posewright.steps.holding_out import PROPOSER, WITNESS, unseen_by
from posewright.steps.step import Task
from posewright.steps.task_data import actions_of, as_rows, draw, plan_of, table
from posewright.store.layout import CANDIDATES, PROPOSALS
from posewright.store.summary import Summary


def propose_candidates(task: Task) -> Summary:
    bank, models = open_bank(task), ActionModels.read(task.inputs["models"])
    views = min(task.params.candidates.views, plan_of(task).pool_views)
    params, joints = (
        task.params.candidates.model_copy(update={"views": views}),
        bank.skeleton.joints,
    )

    def by_action_models(rows: pd.DataFrame) -> pd.DataFrame:
        choices = [models.choice(action) for action in rows["action"].fillna("")]
        notes = [choice.note for choice in choices]
        rows = rows.assign(proposer=[choice.folder for choice in choices], model_note=notes)
        return _propose_each(bank, models.root, rows, params)

    pool = table(task, "pool")
    candidates = by_action_models(pool)
    candidates.drop(columns="evidence").to_parquet(task.out / CANDIDATES, index=False)
    first = candidates[candidates["rank"] == 0]
    facts = {
        "candidates": len(candidates),
        "samples": len(pool),
        "mean best score": first["score"].mean(),
    }
    if held_out := task.inputs.get("held out"):
        train, validation = (
            table(task, name).assign(doubt=0.0) for name in ("train", "validation")
        )
        train["proposer"] = unseen_by(train, PROPOSER)
        parts = {"train": (train, _propose_each(bank, held_out, train, params))}
        if len(validation):
            parts["validation"] = (validation, by_action_models(validation))
        parts["pool"] = (pool, first)
        proposals = pd.concat(
            [_witnessed(bank, held_out, *part).assign(split=name) for name, part in parts.items()]
        )
        proposals.to_parquet(task.out / PROPOSALS, index=False)
        hits = proposals["hits"][proposals["split"] == "train"]
        facts["out-of-fold PCK"] = percent(stack(hits, len(joints)))

    by_action = first.groupby(actions_of(first)).agg(
        **{
            "samples": ("score", "size"),
            "mean score": ("score", "mean"),
            "model": ("model_note", "first"),
        }
    )
    confidence = stack(first["probability"], len(joints)).mean(axis=0)
    by_joint = pd.DataFrame({"mean confidence": confidence}, pd.Index(joints, name="joint"))
    return Summary(
        f"{len(candidates)} candidates for {len(pool)} samples.",
        facts,
        {"by action": as_rows(by_action), "by joint": as_rows(by_joint)},
        draw(task, "best candidates", first),
    )


def propose(
    bank: FeatureBank, folder: Path, rows: pd.DataFrame, params: CandidateParams
) -> pd.DataFrame:
    """One row for each candidate that the model in `folder` finds for the samples in `rows`.

    `evidence` is the `heatmap_evidence` of the sample's first candidate, flattened.
    """
    model, skeleton = Model.load(folder, encoder=bank.encoder), bank.skeleton
    poses, probabilities, evidence = [], [], []
    subjects, twins = subjects_of(rows), np.array(skeleton.flip_order)
    for heatmaps, boxes in cached_heatmaps(model.head, bank, subjects, params.views, ALL_STAGES):
        peaks = find_peaks(heatmaps.mean(dim=1), params.peaks)
        last = Peaks(peaks.points[:, -1], peaks.probability[:, -1])
        radii = tolerances(last.points[:, :, 0], skeleton, np.full(len(boxes), 2.0))
        signs = heatmap_evidence(heatmaps[:, :, -1], last, radii, twins)
        evidence += list(signs.reshape(len(boxes), -1))
        for points, chances, box in zip(*peaks, boxes, strict=True):
            found, probability = search(Peaks(points, chances), params.min_peak, params.per_sample)
            poses.append(to_image(found, box))
            probabilities.append(probability)
    counts = [len(found) for found in poses]
    best = np.stack([each[0] for each in probabilities])
    rows = rows.assign(
        subject=model.card.is_subject(best, rows["doubt"].to_numpy()),
        evidence=pd.Series(evidence, rows.index, dtype=object),
    )
    candidates = rows.iloc[np.repeat(np.arange(len(rows)), counts)].reset_index(drop=True)
    probability = np.concatenate(probabilities)
    return with_poses(candidates, np.concatenate(poses)).assign(
        model=model.card.hash,
        rank=np.concatenate([np.arange(count) for count in counts]),
        score=pose_scores(probability),
        probability=as_column(probability, candidates),
    )


def _propose_each(
    bank: FeatureBank, root: Path, rows: pd.DataFrame, params: CandidateParams
) -> pd.DataFrame:
    """Each row's `proposer` names its model within `root`."""
    parts = [propose(bank, root / str(name), own, params) for name, own in rows.groupby("proposer")]
    return pd.concat(parts).sort_values(["sample", "rank"], ignore_index=True)


def _witnessed(
    bank: FeatureBank, root: Path, samples: pd.DataFrame, candidates: pd.DataFrame
) -> pd.DataFrame:
    """One split's first candidates, with a second model's answer, and their `joint_hits`."""
    joints = len(bank.skeleton.joints)
    first = candidates[candidates["rank"] == 0].set_index("sample").loc[samples["sample"]]
    answers, folders = np.empty((len(first), joints, 3)), unseen_by(samples, WITNESS)
    for folder in np.unique(folders):
        head, own = Model.load(root / folder, encoder=bank.encoder).head, folders == folder
        answers[own] = np.dstack(cached_poses(head, bank, subjects_of(samples[own])))
    poses = poses_of(first, joints)
    truth = poses_of(samples, joints) if "x" in samples else np.full_like(poses, np.nan)
    return first.assign(
        witness=as_column(answers.reshape(len(first), -1), first),
        hits=as_column(joint_hits(poses, truth, bank.skeleton), first),
    ).reset_index()
