"""The steps that choose how subjects are found, and find those that came without a box."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from posewright.data.boxes import label_boxes, sides
from posewright.data.images import read_image
from posewright.data.matching import match_boxes
from posewright.data.poses import BOX, Array, poses_of, positions_by
from posewright.data.splits import sample_id
from posewright.models.detector import CLASSES, pretrained_detector
from posewright.models.encoder import Encoder, pretrained_encoder
from posewright.models.finder import UNSEEN, UNSURE, Finder, FinderCard, Found, choose
from posewright.models.hardware import Hardware
from posewright.models.spotter import Scene, train_spotter
from posewright.progress import progress
from posewright.steps.step import Task
from posewright.steps.task_data import draw, skeleton_of, table
from posewright.store.files import hash_value, replacing
from posewright.store.layout import FOUND, SUBJECTS
from posewright.store.stamps import code_version, hash_content
from posewright.store.summary import Summary

_TRIALS = 40
_KNOWN = 0.75  # share of the trials in which the detector must frame the subject
_FILLING = 0.6  # of the image's longer side
_TEACHES = 112  # pixels. A subject that is smaller, and not half the main one, is only a blur.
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
    poses = poses_of(train, len(skeleton.joints))
    boxes = np.where(train[["boxed"]], train[BOX], label_boxes(poses))
    sizes, groups = train[["width", "height"]].to_numpy(), positions_by(train["image"])
    kind, facts = params.finder, {}
    if kind == "auto":
        largest = [rows[sides(boxes[rows]).argmax()] for rows in groups.values()][:_TRIALS]
        shares = _try_detector(task, train["image"].iloc[largest].tolist(), poses[largest])
        facts = {f"framed as {name} (%)": 100 * share for name, share in shares.items()}
        filling = (
            np.median(sides(boxes) / sizes.max(axis=1)) >= _FILLING or len(skeleton.joints) < 2
        )
        kind = "whole" if filling and len(groups) == len(train) else "learned"
        if max(shares.values()) >= _KNOWN:
            kind = "people" if shares["people"] >= shares["animals"] else "animals"
    finder = Finder(FinderCard(kind=kind), _encoder(task), task.root)
    if kind in CLASSES:
        finder.card.detector = params.detector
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


def find_subjects(task: Task) -> Summary:
    """Only a training sample that the finder misses is framed by its own label."""
    samples, joints = table(task, "samples"), len(skeleton_of(task).joints)
    finder = Finder.load(task.inputs["finder"], _encoder(task), task.root)
    loose = ~samples["boxed"] & (samples["role"] != "background")
    given, rows = samples[~loose].assign(doubt=0.0), samples[loose]
    groups = positions_by(rows["image"])
    roles, ids, wholes = (
        rows["role"].to_numpy(),
        rows["sample"].to_numpy(),
        rows[BOX].to_numpy(float),
    )
    picked: list[tuple[int, str, Array, float, bool]] = []  # row, sample, box, doubt, bystander
    missed = empty = 0
    if finder.card.kind == "whole":
        found = [Found(wholes[members[:1]], np.array([UNSURE])) for members in groups.values()]
    else:
        found = _found_in(task, finder, list(groups))
    for (image, members), (boxes, doubt) in zip(groups.items(), found, strict=True):
        first = members[0]
        if roles[first] == "labelled":
            own, frames = rows.iloc[members], wholes[members]
            if finder.card.kind != "whole":
                poses = poses_of(own, joints)
                matches = match_boxes(poses, boxes)
                frames = np.where(own[["validation"]], frames, label_boxes(poses))
                frames[matches >= 0] = boxes[matches[matches >= 0]]
                missed += int((matches < 0).sum())
            picked += [
                (row, ids[row], box, 0.0, False) for row, box in zip(members, frames, strict=True)
            ]
            continue
        wanted = (sides(boxes) >= np.minimum(_TEACHES, sides(boxes[:1]) / 2)) & (doubt < UNSEEN)
        if roles[first] == "test":
            wanted = (np.arange(len(boxes)) == 0) | (len(members) > 1)
        picked += [
            (first, sample_id(image, wholes[first], n), boxes[n], doubt[n], n > 0)
            for n in np.flatnonzero(wanted).tolist()
        ]
        empty += not (doubt < UNSEEN).any()
    framed = _framed(rows, picked)
    subjects = pd.concat([part for part in (given, framed) if len(part)]).sort_values("sample")
    subjects.to_parquet(task.out / SUBJECTS, index=False)
    facts = {
        "with a given box": int(samples["boxed"].sum()),
        "images searched": len(groups),
        "samples from them": len(framed),
        "images without a subject": empty,
        "labelled subjects missed": missed,
    }
    return Summary(
        f"{len(framed)} samples in {len(groups)} images without boxes; {empty} show no subject.",
        facts,
        figures=draw(task, "found", framed[framed["role"] != "labelled"].drop(columns=["x", "y"])),
    )


def _framed(rows: pd.DataFrame, picked: list[tuple[int, str, Array, float, bool]]) -> pd.DataFrame:
    """An image's tag is its main subject's, so the others are unlabelled."""
    if not picked:
        return rows.head(0)
    places, ids, boxes, doubt, bystander = map(np.array, zip(*picked, strict=True))
    framed = rows.iloc[places].assign(sample=ids, doubt=doubt).reset_index(drop=True)
    framed[BOX] = boxes
    framed.loc[bystander & (framed["role"] == "weak"), ["role", "action", "action_by"]] = [
        "unlabelled",
        None,
        None,
    ]
    return framed


def _encoder(task: Task) -> Encoder:
    return pretrained_encoder(task.params.encoder, Hardware.choose(task.params.compute), task.root)


def _try_detector(task: Task, images: Sequence[str], poses: Array) -> dict[str, float]:
    hardware = Hardware.choose(task.params.compute)
    detector = pretrained_detector(task.params.subjects.detector, hardware, task.root)
    framed = dict.fromkeys(CLASSES, 0)
    for image, pose in zip(progress(images, "trying the detector"), poses, strict=True):
        pixels = read_image(task.images / image)
        boxes, scores = detector(pixels)
        for kind in CLASSES:
            found = choose(boxes, scores[kind], np.array(pixels.shape[1::-1]), kind)
            framed[kind] += int(match_boxes(pose[None], found.boxes)[0] >= 0)
    return {kind: count / len(images) for kind, count in framed.items()}


def _found_in(task: Task, finder: Finder, images: list[str]) -> list[Found]:
    """What the same finder found in an earlier run is remembered, outside DVC."""
    weights = (
        hash_content(finder.detector.folder) if finder.card.detector else str(finder.encoder.params)
    )
    hardware = str(finder.encoder.hardware)
    key = hash_value(
        [hash_content(task.inputs["finder"]), weights, hardware, code_version(Finder.__module__)]
    )
    file, known = task.root / FOUND, {}
    if file.exists() and (stored := pd.read_parquet(file)).attrs.get("key") == key:
        known = dict(zip(stored["image"], stored["found"], strict=True))
    try:
        for image in progress(
            [image for image in images if image not in known], "finding subjects"
        ):
            # As plain numbers: a small array kept for each image would pin the freed heap.
            known[image] = np.column_stack(finder(read_image(task.images / image))).ravel().tolist()
    finally:
        stored = pd.DataFrame({"image": list(known), "found": list(known.values())})
        stored.attrs["key"] = key
        with replacing(file) as partial:
            stored.to_parquet(partial, index=False)
    tables = (np.array(known[image], float).reshape(-1, 5) for image in images)
    return [Found(rows[:, :4], rows[:, 4]) for rows in tables]
