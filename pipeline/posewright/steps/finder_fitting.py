"""The step that chooses how subjects are found, and trains a finder if need be."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from posewright.data.boxes import given_or_label_boxes, sides
from posewright.data.images import read_image
from posewright.data.matching import match_boxes
from posewright.data.poses import Array, poses_of, positions_by
from posewright.errors import UserError
from posewright.models.detector import CLASSES, pretrained_detector
from posewright.models.finder import Finder, FinderCard, choose
from posewright.models.hardware import Hardware
from posewright.models.spotter import Scene, train_spotter
from posewright.progress import progress
from posewright.steps.encoding import open_encoder
from posewright.steps.step import Task
from posewright.steps.task_data import skeleton_of, table
from posewright.store.summary import Summary

_TRIALS = 40
_KNOWN = 0.75  # share of the trials in which the detector must frame the subject
_FILLING = 0.6  # of the image's longer side
_MEANING = {
    "people": "A detector finds the people.",
    "animals": "A detector finds the animals.",
    "learned": "Subjects are found by a finder learned from the labelled images.",
    "whole": "Each image frames its one subject.",
}


def fit_finder(task: Task) -> Summary:
    """`auto` takes the detector where it frames the labelled subjects, which it was not shown."""
    samples, skeleton, params = table(task, "samples"), skeleton_of(task), task.params.subjects
    train = samples[(samples["role"] == "labelled") & ~samples["validation"]]
    if train.empty:
        return _without_poses(task, samples["image"][samples["role"] == "weak"].unique().tolist())
    poses = poses_of(train, len(skeleton.joints))
    boxes = given_or_label_boxes(train, poses)
    sizes, groups = train[["width", "height"]].to_numpy(), positions_by(train["image"])
    kind: Any = params.finder
    facts: dict[str, float] = {}
    filling = np.median(sides(boxes) / sizes.max(axis=1)) >= _FILLING or len(skeleton.joints) < 2
    without_detector = "whole" if filling and len(groups) == len(train) else "learned"
    if (kind, without_detector) == ("quick", "whole"):
        kind = "whole"
    elif kind in ("auto", "quick"):
        largest = [rows[sides(boxes[rows]).argmax()] for rows in groups.values()][:_TRIALS]
        images = train["image"].iloc[largest].tolist()
        kind, facts = _try_detector(task, images, poses[largest], without_detector)
    finder = Finder(FinderCard(kind=kind), open_encoder(task), task.root)
    if kind in CLASSES:
        finder.card.detector, finder.card.side = params.detector, params.side
    elif kind == "learned":
        scenes = [
            Scene(task.images / image, sizes[rows[0]], boxes[rows])
            for image, rows in groups.items()
        ]
        empty = samples[samples["role"] == "background"].head(len(scenes) // 4)
        scenes += [
            Scene(task.images / image, np.array(size), np.empty((0, 4)))
            for image, *size in empty[["image", "width", "height"]].itertuples(index=False)
        ]
        finder.spotter = train_spotter(finder.encoder, scenes, skeleton, task.params.seed)
        finder.card.window = finder.spotter.window
    finder.save(task.out)
    return Summary(_MEANING[kind], {"finder": kind} | facts)


def _without_poses(task: Task, images: list[str]) -> Summary:
    params = task.params.subjects
    kind: Any = params.finder
    facts: dict[str, float] = {}
    if kind == "learned":
        raise UserError("subjects.finder: a finder is learned from labelled poses. Set it to auto.")
    if kind in ("auto", "quick"):
        kind, facts = _try_detector(task, images[:_TRIALS], None, "whole")
    card = FinderCard(kind=kind, detector=params.detector * (kind in CLASSES), side=params.side)
    Finder(card, open_encoder(task), task.root).save(task.out)
    return Summary(_MEANING[kind], {"finder": kind} | facts)


def _try_detector(
    task: Task, images: Sequence[str], poses: Array | None, otherwise: str
) -> tuple[str, dict[str, float]]:
    """The kind that it frames often enough, and how often. Without `poses`, any subject counts."""
    hardware = Hardware.choose(task.params.compute)
    detector = pretrained_detector(task.params.subjects.detector, hardware, task.root)
    framed = dict.fromkeys(CLASSES, 0)
    for row, image in enumerate(progress(images, "trying the detector")):
        pixels = read_image(task.images / image)
        boxes, scores = detector(pixels, task.params.subjects.side)
        for kind in CLASSES:
            found = choose(boxes, scores[kind], np.array(pixels.shape[1::-1]), kind).boxes
            fits = len(found) > 0 if poses is None else match_boxes(poses[[row]], found)[0] >= 0
            framed[kind] += int(fits)
    best = max(framed, key=framed.__getitem__)
    facts = {f"framed as {kind} (%)": 100 * count / len(images) for kind, count in framed.items()}
    return best if framed[best] >= _KNOWN * len(images) else otherwise, facts
