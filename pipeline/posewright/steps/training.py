"""The steps that train models."""

import copy
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posewright.data.poses import poses_of
from posewright.evaluation.figures import curves
from posewright.evaluation.metrics import pck
from posewright.models.action_models import GENERAL, ActionModels, Choice
from posewright.models.bank import subjects_of
from posewright.models.finder import Finder
from posewright.models.folder import LOSS, TRAINING_SET
from posewright.models.heatmaps import cached_poses
from posewright.models.model import Card, Model, new_head
from posewright.models.training import train_head
from posewright.progress import progress
from posewright.steps.encoding import open_bank, planned_views
from posewright.steps.step import Task
from posewright.steps.task_data import draw, table, with_pseudo_labels
from posewright.store.stamps import copy_content
from posewright.store.summary import Rows, Summary

_LOSS_POINTS = 50
_USUAL_OF = 32  # samples


def train_initial_model(task: Task) -> Summary:
    trainer = _Trainer(task)
    rows = table(task, "train").assign(round=0)
    return trainer.summarise(trainer.fit(rows, task.out), rows, task.out)


def train_action_models(task: Task) -> Summary:
    copy_content(task.inputs["model"], task.out / GENERAL)
    trainer = _Trainer(task)
    general = trainer.load(task.inputs["model"])
    actions = trainer.fit_actions(general, table(task, "train").assign(round=0))
    used = sum(row["used"] for row in actions)
    return Summary(
        f"{used} of {len(actions)} actions use a model of their own.",
        {"actions": len(actions), "action models in use": used},
        {"actions": actions},
    )


def retrain_models(task: Task) -> Summary:
    trainer = _Trainer(task)
    rows = with_pseudo_labels(table(task, "train"), task.inputs["labels"])
    parent = trainer.load(task.inputs["models"] / GENERAL)
    general = trainer.fit(rows, task.out / GENERAL, parent, steps=task.params.retraining.steps)
    summary = trainer.summarise(general, rows, task.out / GENERAL)
    summary.tables["actions"] = trainer.fit_actions(general, rows)
    return summary


def train_final_model(task: Task) -> Summary:
    trainer = _Trainer(task)
    rows = with_pseudo_labels(table(task, "train"), task.inputs["labels"])
    model = trainer.fit(rows, task.out, steps=task.params.final.steps)
    model.save(task.out, alone=True)
    return trainer.summarise(model, rows, task.out)


@dataclass
class _Trainer:
    task: Task

    def __post_init__(self) -> None:
        self.bank = open_bank(self.task)
        self.finder = Finder.load(self.task.inputs["finder"], self.bank.encoder, self.task.root)
        self.joints = len(self.bank.skeleton.joints)
        self.validation = table(self.task, "validation")

    def load(self, folder: Path) -> Model:
        return Model.load(folder, encoder=self.bank.encoder)

    def fit(
        self, rows: pd.DataFrame, folder: Path, parent: Model | None = None, **changes: Any
    ) -> Model:
        """Train on `rows`, afresh or from `parent`, with `changes` to the training parameters."""
        params, bank = self.task.params, self.bank
        training = params.training.model_copy(update=changes)
        seed = (params.seed + 1_000_003 * self.task.round) % 2**32
        poses = poses_of(rows, self.joints)
        contents = "".join(rows["sample"]).encode() + poses.tobytes()
        card = Card(
            training_set=hashlib.sha256(contents).hexdigest()[:16],
            parent=parent.card.hash if parent else None,
            seed=seed,
            skeleton=bank.skeleton,
            encoder=params.encoder.model_copy(update={"weights": None}),
            head=parent.card.head if parent else params.head,
            training=training,
        )
        head = (
            copy.deepcopy(parent.head)
            if parent
            else new_head(card.head, bank.encoder, bank.skeleton, seed)
        )
        views = planned_views(self.task)
        losses = train_head(head, bank, subjects_of(rows), poses, views, training, seed)
        usual = self.validation if len(self.validation) else rows
        confidence = cached_poses(head, bank, subjects_of(usual.head(_USUAL_OF)))[1]
        card.usual_confidence = round(float(np.median(confidence.mean(axis=1))), 4)
        model = Model(card, bank.encoder, head, self.finder)
        model.save(folder)
        rows[["sample", "round", "x", "y"]].to_parquet(folder / TRAINING_SET, index=False)
        stride = max(1, len(losses) // _LOSS_POINTS)
        curve = pd.Series(losses).groupby(np.arange(len(losses)) // stride * stride).mean()
        curve.round(4).rename("loss").to_csv(folder / LOSS, index_label="step")
        return model

    def fit_actions(self, general: Model, rows: pd.DataFrame) -> Rows:
        """Fine-tune `general` on each action's rows, record which to use, and tabulate that."""
        params = self.task.params.actions
        tags = pd.concat([rows["action"], table(self.task, "pool")["action"]]).dropna()
        choices, report = {}, []
        for number, action in enumerate(progress(sorted(set(tags)), "action models")):
            own = rows[rows["action"] == action]
            labels = int((own["round"] == 0).sum())
            held_out = self.validation[self.validation["action"] == action]
            before, after = self.score(general, held_out), None
            if params.models == "never":
                choice = Choice(GENERAL, "general model: action models are off")
            elif labels < params.min_labels:
                note = f"general model: the action has {labels} labels, under {params.min_labels}"
                choice = Choice(GENERAL, note)
            else:
                choice = Choice(f"actions/{number}", "action model")  # a tag is no safe file name
                tuned = self.fit(
                    own,
                    self.task.out / choice.folder,
                    general,
                    steps=params.steps,
                    learning_rate=params.learning_rate,
                )
                after = self.score(tuned, held_out)
                if params.models == "validated" and (after or 0) <= (before or 0):
                    choice = Choice(GENERAL, "general model: no worse on validation")
            choices[action] = choice
            report.append(
                {
                    "action": action,
                    "labels": labels,
                    "pseudo-labels": len(own) - labels,
                    "validation samples": len(held_out),
                    "general PCK": before,
                    "action PCK": after,
                    "used": choice.folder != GENERAL,
                    "proposes": choice.note,
                }
            )
        ActionModels(self.task.out, choices).write()
        return report

    def score(self, model: Model, rows: pd.DataFrame) -> float | None:
        predicted = cached_poses(model.head, self.bank, subjects_of(rows))[0]
        return pck(predicted, poses_of(rows, self.joints), model.skeleton).pck

    def summarise(self, model: Model, rows: pd.DataFrame, folder: Path) -> Summary:
        pseudo = int((rows["round"] > 0).sum())
        loss = pd.read_csv(folder / LOSS, index_col="step")["loss"]
        predicted = cached_poses(model.head, self.bank, subjects_of(self.validation))[0]
        truth = poses_of(self.validation, self.joints)
        return Summary(
            f"Trained on {len(rows) - pseudo} labels and {pseudo} pseudo-labels.",
            {
                "model": model.card.hash,
                "labels": len(rows) - pseudo,
                "pseudo-labels": pseudo,
                "steps": model.card.training.steps,
                "precision": self.bank.encoder.hardware.precision,
                "validation PCK": pck(predicted, truth, model.skeleton).pck,
            },
            figures={"loss-curve.png": curves({"training": loss}, "step", "cross-entropy")}
            | draw(self.task, "validation", self.validation, predicted),
        )
