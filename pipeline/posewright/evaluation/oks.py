"""Average precision over object keypoint similarity, by COCO's own evaluation code."""

import io
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval, Params

from posewright.data.boxes import areas, label_boxes
from posewright.data.dataset import Instance
from posewright.data.formats import human
from posewright.data.poses import Array, Poses, known
from posewright.data.skeleton import Skeleton

_OTHER_SIGMA = 0.079  # a shoulder's, for joints that COCO does not have
_AREA_PER_BOX = 0.53  # what a person's outline fills of its box
_FAR = -1e7  # where a missing joint is put


def oks_ap(
    truth: Mapping[int, Sequence[Instance]],
    images: Array,
    predicted: Poses,
    scores: Array,
    skeleton: Skeleton,
) -> float | None:
    """In percent, over thresholds 0.5 to 0.95. `images` has each prediction's key in `truth`."""
    joints = len(skeleton.joints)
    true = [_annotation(image, one, joints) for image, found in truth.items() for one in found]
    guessed = [
        {"image_id": image, "keypoints": _triples(pose, _FAR), "score": score, "area": 1}
        for image, pose, score in zip(images.tolist(), predicted, scores.tolist(), strict=True)
        if known(pose).any()
    ]
    sigmas = Params("keypoints").kpt_oks_sigmas
    with redirect_stdout(io.StringIO()):
        run = COCOeval(_indexed(truth, filter(None, true)), _indexed(truth, guessed), "keypoints")
        places = human.COCO.find(skeleton.joints)
        run.params.kpt_oks_sigmas = np.array(
            [_OTHER_SIGMA if at is None else sigmas[at] for at in places]
        )
        run.evaluate()
        run.accumulate()
        run.summarize()
    return 100 * float(run.stats[0]) if run.stats[0] >= 0 else None


def _annotation(image: int, instance: Instance, joints: int) -> dict[str, Any] | None:
    pose = np.full((joints, 2), np.nan) if instance.pose is None else instance.pose
    if instance.box is None and not instance.labelled_joints:
        return None
    box = label_boxes(pose) if instance.box is None else instance.box
    return {
        "image_id": image,
        "keypoints": _triples(pose, 0),
        "num_keypoints": instance.labelled_joints,
        "bbox": [*box[:2], *(box[2:] - box[:2])],
        "area": instance.area if np.isfinite(instance.area) else _AREA_PER_BOX * float(areas(box)),
        "iscrowd": instance.crowd,
    }


def _triples(pose: Array, missing: float) -> Array:
    return np.column_stack([np.nan_to_num(pose, nan=missing), known(pose)]).ravel()


def _indexed(images: Any, annotations: Any) -> COCO:
    index = COCO()
    index.dataset = {
        "images": [{"id": image} for image in images],
        "categories": [{"id": 1}],
        "annotations": [own | {"id": n, "category_id": 1} for n, own in enumerate(annotations, 1)],
    }
    index.createIndex()
    return index
