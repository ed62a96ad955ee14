"""The steps that train the general, action and final models."""

import numpy as np
import pandas as pd

from posewright.data.poses import poses_of, positions_by
from posewright.evaluation.metrics import clearly_better, joint_hits, percent
from posewright.models.action_models import GENERAL, ActionModels, Choice
from posewright.models.folder import VALIDATION
from posewright.models.model import HeatmapModel
from posewright.steps.fitting import Trainer
from posewright.steps.shards import fan_out
from posewright.steps.step import Task
from posewright.steps.task_data import after_reviews, as_labels, table, with_pseudo_labels
from posewright.store.layout import PSEUDO_LABELS
from posewright.store.loop_state import LoopState
from posewright.store.plan import final_steps
from posewright.store.schemas import PSEUDO_LABEL
from posewright.store.stamps import copy_content
from posewright.store.summary import Rows, Summary


def train_initial_model(task: Task) -> Summary:
    trainer = Trainer(task)
    rows = as_labels(table(task, "train"))
    fitted = trainer.fit(rows, trainer.steps(task.params.training.steps, rows))
    return trainer.summarise(fitted, trainer.save(fitted, task.out))


def train_action_models(task: Task) -> Summary:
    copy_content(task.inputs["model"], task.out / GENERAL)
    trainer = Trainer(task)
    general = trainer.load(task.inputs["model"])
    actions = _fit_actions(trainer, general, as_labels(table(task, "train")))
    LoopState("select").write(task.out)
    used = sum(row["used"] for row in actions)
    return Summary(
        f"{used} of {len(actions)} actions use a model of their own.",
        {"actions": len(actions), "action models in use": used},
        {"actions": actions},
    )


def retrain_models(task: Task) -> Summary:
    trainer, params = Trainer(task), task.params.retraining
    rows = with_pseudo_labels(table(task, "train"), task.inputs["labels"])
    parent = trainer.load(task.inputs["models"] / GENERAL)
    fitted = trainer.fit(rows, trainer.steps(params.steps, rows), parent)
    summary = trainer.summarise(fitted, trainer.save(fitted, task.out / GENERAL))
    summary.tables["actions"] = _fit_actions(trainer, fitted.model, rows)
    state = LoopState("select")
    before, after = parent.card.validation_area, fitted.model.card.validation_area
    if params.stop and before is not None and after is not None and after <= before:
        scores = f"mean PCK {after:.1f}, after {before:.1f}"
        state = LoopState("stop", f"validation did not improve in round {task.round} ({scores})")
        summary.headline += f" The loop ends: {state.reason}."
    state.write(task.out)
    return summary


def train_final_model(task: Task) -> Summary:
    trainer, params = Trainer(task), task.params.final
    # Once more, since a loop that has stopped, or has no rounds, has not seen every review.
    pseudo = pd.read_parquet(task.inputs["labels"] / PSEUDO_LABELS)
    pseudo = after_reviews(pseudo, table(task, "reviews"), trainer.joints)
    rows = with_pseudo_labels(table(task, "train"), pseudo)
    parent = trainer.load(task.inputs["models"] / GENERAL)
    # The whole pool counts, and so do the rounds' steps, so that `supervised` trains just as long.
    total = trainer.steps(params.steps, rows, pool=len(table(task, "pool")))
    fitted = trainer.fit(rows, final_steps(total, parent.card.total_steps), parent)
    if params.blocks:
        trainer.tune_blocks(fitted, params)
    return trainer.summarise(fitted, trainer.save(fitted, task.out, alone=True))


def _fit_actions(trainer: Trainer, general: HeatmapModel, rows: pd.DataFrame) -> Rows:
    """Fine-tune `general` on each action's rows, record which to use, and tabulate that."""
    task, validation = trainer.task, trainer.validation
    params, truth = task.params.actions, poses_of(validation, trainer.joints)
    tags = pd.concat([rows["action"], table(task, "pool")["action"]]).dropna()
    posed = poses_of(pd.read_parquet(task.out / GENERAL / VALIDATION), trainer.joints)
    before = joint_hits(posed, truth, general.skeleton)
    members = positions_by(rows["action"])
    by_action = {action: rows.iloc[members.get(action, [])] for action in sorted(set(tags))}
    counts = {action: int((own["kind"] != PSEUDO_LABEL).sum()) for action, own in by_action.items()}
    tuned = [a for a in by_action if params.models != "never" and counts[a] >= params.min_labels]
    parts, shards = map(by_action.__getitem__, tuned), task.reading(general=task.out / GENERAL)
    models = fan_out(shards, _fit_action, parts, "action models")
    choices, report = {}, []
    for number, (action, own) in enumerate(by_action.items()):
        held_out, labels, after = (
            (validation["action"] == action).to_numpy(),
            counts[action],
            np.empty(0),
        )
        if params.models == "never":
            choice = Choice(GENERAL, "general model: action models are off")
        elif action not in tuned:
            note = f"general model: the action has {labels} labels, under {params.min_labels}"
            choice = Choice(GENERAL, note)
        else:
            choice = Choice(f"actions/{number}", "action model")  # a tag is no safe file name
            copy_content(next(models), task.out / choice.folder)
            poses = poses_of(pd.read_parquet(task.out / choice.folder / VALIDATION), trainer.joints)
            after = joint_hits(poses, truth[held_out], general.skeleton)
            if params.models == "validated" and not clearly_better(after, before[held_out]):
                choice = Choice(GENERAL, "general model: the action's is not clearly better")
        choices[action] = choice
        report.append(
            {
                "action": action,
                "labels": labels,
                "pseudo-labels": len(own) - labels,
                "validation samples": held_out.sum(),
                "general PCK": percent(before[held_out]),
                "action PCK": percent(after),
                "used": choice.folder != GENERAL,
                "proposes": choice.note,
            }
        )
    ActionModels(task.out, choices).write()
    return report


def _fit_action(task: Task, rows: pd.DataFrame) -> None:
    trainer, params = Trainer(task), task.params.actions
    general, steps = trainer.load(task.inputs["general"]), trainer.steps(params.steps, rows)
    tuned = trainer.fit(rows, steps, general, learning_rate=params.learning_rate)
    trainer.save(tuned, task.out, action=rows["action"].iloc[0])
