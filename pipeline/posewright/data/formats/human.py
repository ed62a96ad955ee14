"""The skeletons of the public sets of people, whose files do not name their joints."""

from posewright.data.skeleton import Skeleton


def _both_sides(*links: tuple[str, str]) -> list[tuple[str, str]]:
    return [(f"{side}_{a}", f"{side}_{b}") for side in ("right", "left") for a, b in links]


_LEGS = ("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle")
_ARMS = (
    "right_wrist",
    "right_elbow",
    "right_shoulder",
    "left_shoulder",
    "left_elbow",
    "left_wrist",
)
_PAIRED = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_LIMBS = _both_sides(
    ("shoulder", "elbow"),
    ("elbow", "wrist"),
    ("shoulder", "hip"),
    ("hip", "knee"),
    ("knee", "ankle"),
)
_NECK = [("neck", "right_shoulder"), ("neck", "left_shoulder"), ("neck", "head_top")]
_PAIRS = [(f"left_{joint}", f"right_{joint}") for joint in _PAIRED]

LSP = Skeleton.named("LSP", (*_LEGS, *_ARMS, "neck", "head_top"), _LIMBS + _NECK, _PAIRS)
MPII = Skeleton.named(
    "MPII",
    (*_LEGS, "pelvis", "thorax", "neck", "head_top", *_ARMS),
    [*_LIMBS, *_NECK, ("pelvis", "thorax")],
    _PAIRS,
)
COCO = Skeleton.named(
    "COCO",
    (
        "nose",
        *(f"{side}_{joint}" for joint in ("eye", "ear", *_PAIRED) for side in ("left", "right")),
    ),
    [
        *_LIMBS,
        *_both_sides(("eye", "ear")),
        *(("nose", "left_eye"), ("nose", "right_eye")),
        *(("left_shoulder", "right_shoulder"), ("left_hip", "right_hip")),
    ],
)
