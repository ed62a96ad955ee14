"""The step that proposes poses for the pool and, for the selector to learn from, for labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.poses import as_column, poses_of, positions_by, stack, with_poses
from posewright.evaluation.metrics import joint_hits, percent, tolerances
from posewright.models.action_models import ActionModels
from posewright.models.bank import FeatureBank, subjects_of
from posewright.models.hardware import Hardware
from posewright.models.heatmaps import (
    ALL_STAGES,
    LAST_STAGE,
    Peaks,
    cached_heatmaps,
    cached_poses,
    ranked_peaks,
)
from posewright.models.model import HeatmapModel
from posewright.models.views import averaged_views, to_image
from posewright.params import CandidateParams
from posewright.selection.candidates import pose_scores, search
from posewright.selection.evidence import heatmap_evidence
from posewright.steps.encoding import open_bank
from posewright.steps.holding_out import PROPOSER, WITNESS, unseen_by
from posewright.steps.shards import gathered, hand_in, in_parts
from posewright.steps.step import Task
from posewright.steps.task_data import actions_of, as_rows, draw, plan_of, skeleton_of, table
from posewright.store.layout import CANDIDATES, PROPOSALS
from posewright.store.summary import Summary

_BATCHES_IN_SHARD = 24


def propose_candidates(task: Task) -> Summary:
    models, joints = ActionModels.read(task.inputs["models"]), skeleton_of(task).joints

    def by_action_models(rows: pd.DataFrame) -> pd.DataFrame:
        choices = [models.choice(action) for action in rows["action"].fillna("")]
        notes = [choice.note for choice in choices]
        return rows.assign(proposer=[choice.folder for choice in choices], model_note=notes)

    splits, learned = {"pool": by_action_models(table(task, "pool"))}, "held out" in task.inputs
    if learned:
        train, validation = (table(task, n).assign(doubt=0.0) for n in ("train", "validation"))
        train["proposer"] = unseen_by(train, PROPOSER)
        splits = {"train": train, "validation": by_action_models(validation)} | splits
        splits = {n: rows.assign(witness=unseen_by(rows, WITNESS)) for n, rows in splits.items()}
    size = _BATCHES_IN_SHARD * Hardware.choose(task.params.compute).batch
    parts = (
        part
        for name, rows in splits.items()
        for part in in_parts(rows.assign(split=name).sort_values(["proposer", "sample"]), size)
    )
    found = pd.concat(gathered(task, _propose_part, parts, "proposing"))
    found = found.assign(order=found["split"].map(list(splits).index))
    found = found.sort_values(["order", "sample", "rank"], ignore_index=True).drop(columns="order")
    candidates = found[found["split"] == "pool"]
    candidates = candidates.drop(columns=["split", "evidence", "witness", "hits"], errors="ignore")
    candidates.to_parquet(task.out / CANDIDATES, index=False)
    first = candidates[candidates["rank"] == 0]
    facts = {
        "candidates": len(candidates),
        "samples": len(first),
        "mean best score": first["score"].mean(),
    }
    if learned:
        found[found["rank"] == 0].to_parquet(task.out / PROPOSALS, index=False)
        hits = found["hits"][found["split"] == "train"]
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
        f"{len(candidates)} candidates for {len(first)} samples.",
        facts,
        {"by action": as_rows(by_action), "by joint": as_rows(by_joint)},
        draw(task, "best candidates", first),
    )


def propose(
    bank: FeatureBank, folder: Path, rows: pd.DataFrame, params: CandidateParams
) -> pd.DataFrame:
    """One row for each candidate that the model in `folder` finds for the samples in `rows`.

    Rows with a `witness` get the `heatmap_evidence` of their first candidate, as `evidence`.
    """
    model, skeleton = HeatmapModel.read(folder, bank.encoder), bank.skeleton
    poses, probabilities, evidence = [], [], []
    subjects, twins = subjects_of(rows), np.array(skeleton.flip_order)
    springs, evident = model.head.springs, "witness" in rows
    stages = LAST_STAGE if springs else ALL_STAGES
    for heatmaps, boxes in cached_heatmaps(model.head, bank, subjects, params.views, stages):
        peaks = ranked_peaks(heatmaps.mean(dim=1), params.peaks, springs)
        if evident:
            last = Peaks(peaks.points[:, -1], peaks.probability[:, -1])
            radii = tolerances(last.points[:, :, 0], skeleton, np.full(len(boxes), 2.0))
            signs = heatmap_evidence(heatmaps[:, :, -1], last, radii, twins)
            evidence += list(signs.reshape(len(boxes), -1))
        for points, chances, box in zip(*peaks, boxes, strict=True):
            found, probability = search(
                Peaks(points, chances), params.min_peak, params.per_sample, springs
            )
            poses.append(to_image(found, box))
            probabilities.append(probability)
    counts = [len(found) for found in poses]
    best = np.stack([each[0] for each in probabilities])
    rows = rows.assign(subject=model.card.is_subject(best, rows["doubt"].to_numpy()))
    if evident:
        rows["evidence"] = pd.Series(evidence, rows.index, dtype=object)
    candidates = rows.iloc[np.repeat(np.arange(len(rows)), counts)].reset_index(drop=True)
    probability = np.concatenate(probabilities)
    return with_poses(candidates, np.concatenate(poses)).assign(
        model=model.card.hash,
        rank=np.concatenate([np.arange(count) for count in counts]),
        score=pose_scores(probability),
        probability=as_column(probability, candidates),
    )


def _propose_part(task: Task, rows: pd.DataFrame) -> None:
    """Each row names its `proposer`. Of labelled samples, only the first candidate is kept."""
    bank, split, params = open_bank(task), rows["split"].iloc[0], task.params.candidates
    views = averaged_views(params.views, plan_of(task).pool_views)
    params = params.model_copy(update={"views": views})
    root = task.inputs["held out" if split == "train" else "models"]
    found = pd.concat(
        [propose(bank, root / str(name), own, params) for name, own in rows.groupby("proposer")],
        ignore_index=True,
    )
    first, others = found[found["rank"] == 0], found[(found["rank"] > 0) & (split == "pool")]
    if held_out := task.inputs.get("held out"):
        first = _witnessed(bank, held_out, rows, first)
    hand_in(task, pd.concat([first, others.drop(columns=["evidence", "witness"], errors="ignore")]))


def _witnessed(
    bank: FeatureBank, root: Path, samples: pd.DataFrame, first: pd.DataFrame
) -> pd.DataFrame:
    """Their `first` candidates, with the answer of each one's `witness`, and their `joint_hits`."""
    joints = len(bank.skeleton.joints)
    answers = np.empty((len(first), joints, 3))
    for folder, own in positions_by(samples["witness"]).items():
        head = HeatmapModel.read(root / folder, bank.encoder).head
        answers[own] = np.dstack(cached_poses(head, bank, subjects_of(samples.iloc[own])))
    poses = poses_of(first, joints)
    truth = poses_of(samples, joints) if "x" in samples else np.full_like(poses, np.nan)
    return first.assign(
        witness=as_column(answers.reshape(len(first), -1), first),
        hits=as_column(joint_hits(poses, truth, bank.skeleton), first),
    )
