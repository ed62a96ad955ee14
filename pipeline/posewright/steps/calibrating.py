"""The learned selector for one round: its evidence, its weights, and the pool's probabilities."""

import numpy as np
import pandas as pd

from posewright.data.boxes import sides
from posewright.data.poses import BOX, Array, as_column, poses_of, positions_by, stack
from posewright.evaluation.figures import curves
from posewright.evaluation.metrics import percent, tolerances
from posewright.selection import calibration, evidence
from posewright.selection.clustering import cluster_poses
from posewright.selection.features import circular_relations, strangeness
from posewright.steps.step import Task
from posewright.steps.task_data import actions_of, skeleton_of, table
from posewright.store.layout import PROBABILITIES, PROPOSALS
from posewright.store.summary import Summary

_OPTIONAL = "clusters"
_MAX_LABELS = 3000  # more add nothing to a few dozen weights


def fit_learned(task: Task) -> tuple[dict[str, Array], Summary]:
    proposals = pd.read_parquet(task.inputs["candidates"] / PROPOSALS)
    joints, pool = len(skeleton_of(task).joints), (proposals["split"] == "pool").to_numpy()
    signs = _gather(task, proposals)
    trials = np.flatnonzero(~pool)[-_MAX_LABELS:]
    hits = stack(proposals["hits"], joints)[trials]
    # Validation shows how the pool's proposer differs from models that saw half of the labels.
    whole = (proposals["split"] != "train").to_numpy()[:, None, None]
    base = {"proposer": np.broadcast_to(whole, (len(proposals), joints, 1))}

    def held_out(without: str | None) -> Array:
        chosen = {name: each[trials] for name, each in (signs | base).items() if name != without}
        return calibration.cross_validated(calibration.design(chosen), hits)

    tried = {name: held_out(name) for name in (None, *signs)}
    losses = {name: calibration.log_loss(found, hits) for name, found in tried.items()}
    unused = _OPTIONAL if losses[_OPTIONAL] <= losses[None] else None
    inputs = calibration.design(
        {name: each for name, each in signs.items() if name != unused} | base
    )
    weights = calibration.fit_weights(inputs[trials], hits)
    judged = proposals[pool][["sample"]]
    probability = calibration.probabilities(weights, inputs[pool])
    judged = judged.assign(probability=as_column(probability, judged))
    judged.to_parquet(task.out / PROBABILITIES, index=False)

    highest = calibration.highest_precision(tried[unused], hits)
    bins = calibration.reliability(tried[unused], hits).set_index("probability", drop=False)
    lines = {"held-out joints": bins["right"], "calibrated": bins["probability"]}
    rises = [
        {"without": name, "rise in log loss (%)": 100 * (losses[name] / losses[None] - 1)}
        | {"used": name != unused}
        for name in signs
    ]
    count, error = np.isfinite(hits).sum(), calibration.calibration_error(tried[unused], hits)
    return {"logistic": weights, "highest_precision": np.array([highest])}, Summary(
        f"Learned from {(hits == 0).sum()} mistakes in {count} held-out joints.",
        {
            "held-out joints right (%)": percent(hits),
            "calibration error (%)": 100 * (error or 0),
            "highest precision (%)": 100 * highest,
        },
        {"evidence": rises},
        {"calibration-curve.png": curves(lines, "probability", "share right")},
    )


def _gather(task: Task, proposals: pd.DataFrame) -> dict[str, Array]:
    skeleton = skeleton_of(task)
    joints = len(skeleton.joints)
    poses, confidence = poses_of(proposals, joints), stack(proposals["probability"], joints)
    radii = tolerances(poses, skeleton, sides(proposals[BOX].to_numpy(float)))
    own = np.stack(proposals["evidence"].tolist()).reshape(len(poses), joints, -1)
    parts = np.split(own, np.cumsum(list(evidence.HEATMAP_SIGNS.values()))[:-1], axis=-1)
    signs = dict(zip(evidence.HEATMAP_SIGNS, parts, strict=True))
    limbs = np.array(skeleton.limbs, dtype=int).reshape(-1, 2)
    signs["other joints"] = evidence.surroundings(confidence, limbs)
    witness = stack(proposals["witness"], 3 * joints).reshape(-1, joints, 3)
    signs["models"] = evidence.agreement(poses, witness[..., :2], witness[..., 2], radii)
    if earlier := task.inputs.get("earlier"):
        before = pd.read_parquet(earlier / PROPOSALS).set_index("sample").loc[proposals["sample"]]
        answers = poses_of(before, joints), stack(before["probability"], joints)
        signs["rounds"] = evidence.agreement(poses, *answers, radii)
    signs["relations"] = strangeness(poses, poses_of(table(task, "train"), joints))
    groups = positions_by(actions_of(proposals)).values()
    scores, params = proposals["score"].to_numpy(), task.params

    def partition(rows: Array) -> pd.DataFrame:
        return cluster_poses(
            lambda places: circular_relations(poses[rows[places]]),
            scores[rows],
            params.clustering,
            params.seed,
        )

    partitions = map(partition, groups)
    clustered = np.concatenate([evidence.cluster_evidence(each, joints) for each in partitions])
    signs[_OPTIONAL] = clustered[np.argsort(np.concatenate(list(groups)))]
    return signs
