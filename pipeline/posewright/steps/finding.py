"""The step that finds the subjects that came without a box."""

import numpy as np
import pandas as pd

from posewright.data.boxes import label_boxes, sides
from posewright.data.images import read_image
from posewright.data.matching import match_boxes
from posewright.data.poses import BOX, Array, poses_of, positions_by
from posewright.data.roles import POOL_ROLES
from posewright.data.splits import sample_id
from posewright.models.finder import Finder
from posewright.models.found import ASSUMED, UNSEEN, Found
from posewright.steps.encoding import open_encoder
from posewright.steps.shards import gathered, hand_in, in_parts
from posewright.steps.step import Task
from posewright.steps.task_data import draw, skeleton_of, table
from posewright.store.files import hash_value, read_json, replacing
from posewright.store.layout import FOUND, LEFT_OUT, SUBJECTS
from posewright.store.plan import images_at
from posewright.store.reviews import Reviews
from posewright.store.schemas import ROWS_IN_GROUP
from posewright.store.stamps import code_version, hash_content
from posewright.store.summary import Summary

_IMAGES_IN_SHARD = 64
_TEACHES = 112  # pixels. A subject that is smaller, and not half the main one, is only a blur.


def find_subjects(task: Task) -> Summary:
    """Only a training sample that the finder misses is framed by its own label."""
    samples, joints = table(task, "samples"), len(skeleton_of(task).joints)
    left_out = _beyond_budget(task, samples)
    samples = samples[~samples["image"].isin(left_out)]
    finder = Finder.load(task.inputs["finder"], open_encoder(task), task.root)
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
        found = [Found(wholes[members[:1]], np.array([ASSUMED])) for members in groups.values()]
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
        if roles[first] == "test" or not joints:
            wanted = (np.arange(len(boxes)) == 0) | (len(members) > 1)
        picked += [
            (first, sample_id(image, wholes[first], n), boxes[n], doubt[n], n > 0)
            for n in np.flatnonzero(wanted).tolist()
        ]
        empty += not (doubt < UNSEEN).any()
    framed = _framed(rows, picked)
    subjects = pd.concat([part for part in (given, framed) if len(part)]).sort_values("sample")
    subjects.to_parquet(task.out / SUBJECTS, index=False, row_group_size=ROWS_IN_GROUP)
    facts = {
        "with a given box": int(samples["boxed"].sum()),
        "images searched": len(groups),
        "samples from them": len(framed),
        "images without a subject": empty,
        "labelled subjects missed": missed,
    }
    headline = (
        f"{len(framed)} samples in {len(groups)} images without boxes; {empty} show no subject."
    )
    if left_out:
        pd.DataFrame({"image": left_out}).to_parquet(task.out / LEFT_OUT, index=False)
        facts["images left out by the budget"] = len(left_out)
        headline += f" The budget leaves out {len(left_out)} images of the pool."
    return Summary(
        headline,
        facts,
        figures=draw(task, "found", framed[framed["role"] != "labelled"].drop(columns=["x", "y"])),
    )


def _beyond_budget(task: Task, samples: pd.DataFrame) -> list[str]:
    """Tagged images are taken first, and reviewed ones always. The rest go by their hash."""
    pool = samples[samples["role"].isin(POOL_ROLES)]
    tagged = pool["action"].notna().groupby(pool["image"]).any()
    order = tagged.sort_values(ascending=False, kind="stable").index
    posed = "labelled" in set(samples["role"])
    beyond = order[images_at(read_json(task.inputs["effort"]), len(order), posed=posed) :]
    if beyond.empty:
        return []
    reviews = Reviews(task.inputs["reviews"].parent).read_all()
    sources = {review.source for review in reviews.values()}  # a bystander has no id yet
    reviewed = pool["image"][pool["sample"].isin(reviews) | pool["source"].isin(sources)]
    return sorted(set(beyond) - set(reviewed))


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


def _found_in(task: Task, finder: Finder, images: list[str]) -> list[Found]:
    """What the same finder found in an earlier run is remembered, outside DVC."""
    weights = (
        hash_content(finder.detector.folder) if finder.card.detector else str(finder.encoder.params)
    )
    hardware = str(finder.encoder.hardware)
    key = hash_value(
        [hash_content(task.inputs["finder"]), weights, hardware, code_version(Finder.__module__)]
    )
    file, known = (task.root / FOUND).resolve(), {}  # a study's runs link to one
    if file.exists() and (stored := pd.read_parquet(file)).attrs.get("key") == key:
        known = dict(zip(stored["image"], stored["found"], strict=True))
    if new := [image for image in images if image not in known]:
        parts = in_parts(pd.DataFrame({"image": new}), _IMAGES_IN_SHARD)
        for part in gathered(task, _search, parts, "finding subjects"):
            known |= zip(part["image"], part["found"], strict=True)
        stored = pd.DataFrame({"image": list(known), "found": list(known.values())})
        stored.attrs["key"] = key
        with replacing(file) as partial:
            stored.to_parquet(partial, index=False)
    tables = (np.array(known[image], float).reshape(-1, 5) for image in images)
    return [Found(rows[:, :4], rows[:, 4]) for rows in tables]


def _search(task: Task, rows: pd.DataFrame) -> None:
    finder = Finder.load(task.inputs["finder"], open_encoder(task), task.root)
    images = (read_image(task.images / image) for image in rows["image"])
    found = [np.column_stack(finder(image)).ravel() for image in images]
    hand_in(task, rows.assign(found=pd.Series(found, rows.index, dtype=object)))
