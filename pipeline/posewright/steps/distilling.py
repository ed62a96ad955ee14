"""The step that distils the served model into a student."""

import hashlib
import math

import numpy as np
import pandas as pd

from posewright.data.boxes import areas
from posewright.data.poses import BOX, known, poses_of, with_poses
from posewright.errors import UserError
from posewright.evaluation.figures import curves
from posewright.evaluation.metrics import pck
from posewright.models.bank import FeatureBank, subjects_of
from posewright.models.batching import batches
from posewright.models.checkpoints import save_weights
from posewright.models.distillation import Lessons, distil
from posewright.models.folder import CARD, LOSS, STUDENT, TRAINING_SET
from posewright.models.heatmaps import cached_poses
from posewright.models.hints import Teacher
from posewright.models.lens import Lens
from posewright.models.model import Card, HeatmapModel, read_head
from posewright.models.replicas import replicated
from posewright.models.student import Student, StudentCard
from posewright.models.student_network import StudentNetwork
from posewright.steps.encoding import open_bank, open_encoder
from posewright.steps.fitting import USUAL_OF, hash_examples, loss_curve, write_training_set
from posewright.steps.step import Task
from posewright.steps.task_data import after_reviews, as_labels, draw, table, with_pseudo_labels
from posewright.store.schemas import PSEUDO_LABEL
from posewright.store.summary import Summary

_SURE = 0.4  # of the teacher's usual confidence; a joint below that is not taught
_PASSES = 400
_MOST_TAUGHT = 0.75  # of each batch; the rest are labels


def distil_student(task: Task) -> Summary:
    if not (task.inputs["teacher"] / CARD).exists():
        raise UserError(f"{task.root}: has no pose model to distil, as no pose is labelled.")
    bank, served = open_bank(task), Card.read(task.inputs["teacher"])
    if (served.skeleton, served.encoder.model_dump_json(exclude={"weights"})) != (
        bank.skeleton,
        bank.encoder.key,
    ):
        raise UserError(
            f"The served model, {served.hash}, has another skeleton or encoder than the project "
            "has now. `posewright promote` serves the latest."
        )
    teacher, joints = (
        HeatmapModel.read(task.inputs["teacher"], bank.encoder),
        len(served.skeleton.joints),
    )
    rows = with_pseudo_labels(table(task, "train"), _taught(task, teacher))
    poses, boxes, params = poses_of(rows, joints), rows[BOX].to_numpy(float), task.params.student
    largest = pd.Series(areas(boxes)).groupby(rows["image"]).rank(method="first", ascending=False)
    steps = min(params.steps, math.ceil(_PASSES * len(rows) / params.batch_size))
    pseudo = (rows["kind"] == PSEUDO_LABEL).to_numpy()
    order = batches(pseudo, (steps, params.batch_size), _MOST_TAUGHT, task.params.seed)[..., 0]
    lessons = Lessons(subjects_of(rows), poses, largest.to_numpy() == 1, order)
    card = StudentCard(
        training_set=hash_examples(rows, poses),
        seed=task.params.seed,
        skeleton=served.skeleton,
        teacher=served.hash,
        params=params.model_copy(update={"steps": steps}),
        zooms=teacher.searches,
    )
    arguments = (task, card, lessons)
    network, losses = replicated(task.params.compute, params.batch_size, _distil, *arguments)

    validation = table(task, "validation")
    usual = validation if len(validation) else rows.head(USUAL_OF)
    found = Student(card, network.on(bank.encoder.hardware)).predict(
        [task.images / image for image in usual["image"]], usual[BOX].to_numpy(float)
    )
    posed = found.poses[: len(validation)]
    card.usual_confidence = round(float(np.median(found.confidence.mean(axis=1))), 4)
    card.validation_pck = pck(posed, poses_of(validation, joints), card.skeleton).pck
    card.params = card.params.model_copy(update={"weights": None})
    content = save_weights(network, task.out / STUDENT) + card.skeleton.model_dump_json().encode()
    card.hash = hashlib.sha256(content).hexdigest()[:16]
    card.write(task.out)
    write_training_set(rows, card.hash, task.out / TRAINING_SET)
    loss_curve(losses).to_csv(task.out / LOSS, index_label="step")
    facts = {
        "model": card.hash,
        "teacher": card.teacher,
        "steps": steps,
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "validation PCK": card.validation_pck,
        "the teacher's validation PCK": served.validation_pck,
    }
    figures = {"loss-curve.png": curves({"training": loss_curve(losses)}, "step", "cross-entropy")}
    figures |= draw(task, "validation", validation, posed)
    return Summary(f"Distilled {card.teacher} on {len(rows)} samples.", facts, figures=figures)


def _distil(task: Task, card: StudentCard, lessons: Lessons) -> tuple[StudentNetwork, list[float]]:
    """The hints come from the cache, also where the teacher has blocks of its own."""
    served = Card.read(task.inputs["teacher"])
    bank = _bank_of(task, served)
    head = read_head(task.inputs["teacher"], served, bank.encoder)
    checkpoint = task.checkpoints and task.checkpoints / STUDENT
    return distil(card, lessons, Teacher(head, bank, lessons.subjects), task.root, checkpoint)


def _bank_of(task: Task, teacher: Card) -> FeatureBank:
    return open_bank(task, Lens(open_encoder(task).grid, teacher.tokens))


def _taught(task: Task, teacher: HeatmapModel) -> pd.DataFrame:
    """The teacher's poses for the pool, or a person's where there is a review."""
    pool, card = table(task, "pool"), teacher.card
    bank = _bank_of(task, card).through(teacher.encoder)
    poses, confidence = cached_poses(teacher.head, bank, subjects_of(pool))
    poses = np.where((confidence >= _SURE * card.usual_confidence)[..., None], poses, np.nan)
    kept = card.is_subject(confidence, pool["doubt"].to_numpy(float)) & known(poses).any(axis=1)
    rows = as_labels(with_poses(pool, poses)[kept]).assign(kind=PSEUDO_LABEL)
    return after_reviews(rows, table(task, "reviews"), len(card.skeleton.joints))
