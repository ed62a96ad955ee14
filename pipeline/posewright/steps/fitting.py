"""Training one model of a project, and writing its folder."""

import copy
import hashlib
import math
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posewright.data.poses import BOX, Poses, poses_of, with_poses
from posewright.evaluation.figures import curves
from posewright.evaluation.metrics import pck, pck_area
from posewright.models.bank import subjects_of
from posewright.models.encoder import Encoder
from posewright.models.finder import Finder
from posewright.models.folder import LOSS, TRAINING_SET, VALIDATION
from posewright.models.head import Head
from posewright.models.heatmaps import cached_poses
from posewright.models.model import Card, HeatmapModel, new_head
from posewright.models.replicas import replicated
from posewright.models.training import Examples, train_head
from posewright.models.views import to_frame
from posewright.params import FinalParams, TrainingParams
from posewright.steps.encoding import open_bank
from posewright.steps.step import Task
from posewright.steps.task_data import draw, plan_of, table
from posewright.store.ledger import typed
from posewright.store.schemas import PSEUDO_LABEL, ROWS_IN_GROUP, TRAINING_COLUMNS
from posewright.store.summary import Summary

_LOSS_POINTS = 50
USUAL_OF = 32  # training samples, where there are no others
_FRESH_VIEWS = 64
_HEAD_WITH_BLOCKS = 0.05  # of its learning rate, as it is trained already


class Fitted(NamedTuple):
    model: HeatmapModel
    rows: pd.DataFrame
    losses: list[float]


class Trainer:
    def __init__(self, task: Task) -> None:
        self.task, self.plan, self.bank = task, plan_of(task), open_bank(task)
        self.finder = Finder.load(task.inputs["finder"], self.bank.encoder, task.root)
        self.joints = len(self.bank.skeleton.joints)
        self.validation = table(task, "validation")
        self.seed = (task.params.seed + 1_000_003 * task.round) % 2**32
        self._trainings = count()

    def load(self, folder: Path) -> HeatmapModel:
        return HeatmapModel.read(folder, self.bank.encoder)

    def steps(self, wanted: float, rows: pd.DataFrame, pool: int | None = None) -> int:
        """Within the plan. With `pool`, as if that many pseudo-labels were among `rows`."""
        pseudo = int((rows["kind"] == PSEUDO_LABEL).sum())
        counts = len(rows) - pseudo, pseudo if pool is None else pool
        return self.plan.steps(wanted, *counts, self.task.params.training)

    def fit(
        self, rows: pd.DataFrame, steps: int, parent: HeatmapModel | None = None, **changes: Any
    ) -> Fitted:
        """Train on `rows`, afresh or from `parent`, with `changes` to the training parameters."""
        params, bank = self.task.params, self.bank
        examples = self._examples(rows)
        card = Card(
            training_set=hash_examples(rows, examples.poses),
            parent=parent.card.hash if parent else None,
            earlier_steps=parent.card.total_steps if parent else 0,
            usual_confidence=parent.card.usual_confidence if parent else 0,
            seed=self.seed,
            skeleton=bank.skeleton,
            encoder=params.encoder.model_copy(update={"weights": None}),
            tokens=bank.lens.tokens,
            head=parent.card.head if parent else params.head,
            training=params.training.model_copy(update=changes | {"steps": steps}),
        )
        head = (
            copy.deepcopy(parent.head)
            if parent
            else new_head(card.head, bank.encoder, bank.skeleton, self.seed)
        )
        losses = train_head(
            head, bank, examples, card.training, self.seed, checkpoint=self._checkpoint()
        )
        if head.springs:
            framed = to_frame(examples.poses, rows[BOX].to_numpy(float))
            if not parent:
                head.springs.grow(framed, bank.skeleton)
            head.springs.fit(framed, bank.skeleton)
        return Fitted(HeatmapModel(card, bank.encoder, head, self.finder), rows, losses)

    def tune_blocks(self, fitted: Fitted, params: FinalParams) -> None:
        """Go on with the encoder's last blocks too. No cache holds these views."""
        model, card = fitted.model, fitted.model.card
        share = min(1, card.total_steps / params.steps)
        card.block_steps = math.ceil(params.block_steps * share)
        rate = _HEAD_WITH_BLOCKS * card.training.learning_rate
        training = card.training.model_copy(
            update={"steps": card.block_steps, "learning_rate": rate}
        )
        examples = self._examples(fitted.rows)._replace(
            views=_FRESH_VIEWS, pseudo_views=_FRESH_VIEWS
        )
        arguments = (self.task, model.head.cpu(), examples, training, self.seed, self._checkpoint())
        model.encoder, losses = replicated(
            self.task.params.compute, training.batch_size, _tune_blocks, *arguments
        )
        card.blocks = len(model.encoder.tuned)
        fitted.losses.extend(losses)

    def save(
        self, fitted: Fitted, folder: Path, *, alone: bool = False, action: str | None = None
    ) -> Poses:
        """Validate the model and write it. Returns its poses for the validation samples.

        An action's model is validated on that `action`, and keeps its parent's usual confidence.
        """
        model, rows, validation = fitted.model, fitted.rows, self.validation
        validation = validation if action is None else validation[validation["action"] == action]
        usual = validation if len(validation) or action else rows.head(USUAL_OF)
        bank = self.bank.through(model.encoder)
        poses, confidence = cached_poses(model.head, bank, subjects_of(usual))
        poses = poses[: len(validation)]
        if action is None:
            model.card.usual_confidence = round(float(np.median(confidence.mean(axis=1))), 4)
        scored = poses, poses_of(validation, self.joints), bank.skeleton
        model.card.validation_pck, model.card.validation_area = pck(*scored).pck, pck_area(*scored)
        model.save(folder, alone=alone)
        write_training_set(rows, model.card.hash, folder / TRAINING_SET)
        truth = validation[["sample"]].assign(true_x=validation["x"], true_y=validation["y"])
        with_poses(truth, poses).to_parquet(folder / VALIDATION, index=False)
        loss_curve(fitted.losses).to_csv(folder / LOSS, index_label="step")
        return poses

    def summarise(self, fitted: Fitted, validated: Poses) -> Summary:
        card, pseudo = fitted.model.card, int((fitted.rows["kind"] == PSEUDO_LABEL).sum())
        labels, loss = len(fitted.rows) - pseudo, {"training": loss_curve(fitted.losses)}
        return Summary(
            f"Trained on {labels} labels and {pseudo} pseudo-labels.",
            {
                "model": card.hash,
                "labels": labels,
                "pseudo-labels": pseudo,
                "steps": len(fitted.losses),
                "precision": self.bank.encoder.hardware.precision,
                "validation PCK": card.validation_pck,
            },
            figures={"loss-curve.png": curves(loss, "step", "cross-entropy")}
            | draw(self.task, "validation", self.validation, validated),
        )

    def _checkpoint(self) -> Path | None:
        """A step trains its models in the same order each time."""
        folder = self.task.checkpoints
        return folder and folder / f"{next(self._trainings)}.safetensors"

    def _examples(self, rows: pd.DataFrame) -> Examples:
        pseudo = (rows["kind"] == PSEUDO_LABEL).to_numpy()
        views = self.plan.views, self.plan.pool_views
        return Examples(subjects_of(rows), poses_of(rows, self.joints), pseudo, *views)


def _tune_blocks(
    task: Task,
    head: Head,
    examples: Examples,
    training: TrainingParams,
    seed: int,
    checkpoint: Path | None,
) -> tuple[Encoder, list[float]]:
    bank, params = open_bank(task), task.params.final
    bank = bank.through(bank.encoder.for_tuning(params.blocks))
    losses = train_head(head, bank, examples, training, seed, params.block_rate, checkpoint)
    return bank.encoder, losses


def hash_examples(rows: pd.DataFrame, poses: Poses) -> str:
    return hashlib.sha256("".join(rows["sample"]).encode() + poses.tobytes()).hexdigest()[:16]


def write_training_set(rows: pd.DataFrame, model: str, file: Path) -> None:
    used = typed(rows.assign(model=model), TRAINING_COLUMNS).sort_values("sample")
    used.to_parquet(file, index=False, row_group_size=ROWS_IN_GROUP)


def loss_curve(losses: list[float]) -> pd.Series[float]:
    stride = max(1, len(losses) // _LOSS_POINTS)
    means = pd.Series(losses).groupby(np.arange(len(losses)) // stride * stride).mean()
    return means.round(4).rename("loss")
