"""Leeds Sports Pose and its extension: a `joints.mat` beside a folder `images`."""

import hashlib
import re
from pathlib import Path

import numpy as np

from posewright.data.dataset import Dataset, Instance
from posewright.data.formats.actions import with_actions
from posewright.data.images import find_images
from posewright.data.poses import Array
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError

SKELETON = Skeleton(
    joints=(
        *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
        *("right_wrist", "right_elbow", "right_shoulder"),
        *("left_shoulder", "left_elbow", "left_wrist", "neck", "head_top"),
    ),
    edges=(
        *(
            (f"{side}_{upper}", f"{side}_{lower}")
            for side in ("right", "left")
            for upper, lower in [
                *[("shoulder", "elbow"), ("elbow", "wrist")],
                *[("shoulder", "hip"), ("hip", "knee"), ("knee", "ankle")],
            ]
        ),
        *(("neck", "right_shoulder"), ("neck", "left_shoulder"), ("neck", "head_top")),
    ),
    pairs=tuple(
        (f"left_{joint}", f"right_{joint}")
        for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    ),
)
ACTIONS = Path(__file__).with_name("lsp-actions.csv")
MAX_BYTES = 200_000_000
# Other sets borrow LSP's layout and file names, so the shipped tags go by its first image.
_FIRST_IMAGE_SHA256 = "aeeb8a05a805eac0e20b8bccdd893fd14dc896aeebd751f929c2c7b92d2b0784"


def recognises(path: Path) -> bool:
    return (path / "joints.mat").is_file() or (path.is_file() and path.suffix.lower() == ".mat")


def read(path: Path) -> Dataset:
    mat = path / "joints.mat" if path.is_dir() else path
    joints = _load_joints(mat)
    original = joints.shape[:2] == (3, 14)
    joints = joints.transpose((2, 1, 0) if original else (2, 0, 1))
    poses = joints[..., :2] - 1
    if not original:  # there the flag means visible, and an invisible joint's position is junk
        poses[joints[..., 2] == 0] = np.nan
    poses[~np.isfinite(poses).all(axis=-1)] = np.nan

    folder = mat.parent / "images"
    numbered = {
        int(match[1]): image
        for image in find_images(folder)
        if image.parent == folder and (match := re.fullmatch(r"im(\d+)", image.stem.lower()))
    }
    digits = 4 if original else 5
    images = [numbered.get(n, folder / f"im{n:0{digits}}.jpg") for n in range(1, len(poses) + 1)]
    dataset = Dataset(
        "lsp" if original else "lspet",
        mat.parent,
        [Instance(image, image.name, pose) for image, pose in zip(images, poses, strict=True)],
        SKELETON,
        action_aliases={"parkour": "gymnastics"},
    )
    if 1 in numbered and hashlib.sha256(images[0].read_bytes()).hexdigest() == _FIRST_IMAGE_SHA256:
        return with_actions(dataset, ACTIONS, by="lsp-actions.csv (model-labelled)")
    return dataset


def _load_joints(mat: Path) -> Array:
    from scipy.io import loadmat, whosmat

    try:
        shape = {name: shape for name, shape, _ in whosmat(mat)}.get("joints", ())
        # The shape is checked first, as a small compressed file can unpack to any size.
        fits = shape[:2] in {(3, 14), (14, 3)} and len(shape) <= 3
        if fits and 0 < 8 * np.prod(shape, dtype=float) <= MAX_BYTES:
            joints = loadmat(mat, variable_names=["joints"])["joints"]
            return np.atleast_3d(joints).astype(np.float64)
    except Exception as error:  # SciPy raises many kinds, depending on where the file ends
        raise UserError(f"{mat}: cut off, damaged or not a MATLAB file ({error}).") from error
    raise UserError(
        f"{mat}: needs a variable `joints` of shape (3, 14, N) or (14, 3, N), under "
        f"{MAX_BYTES // 10**6} MB, but has {shape or 'none'}."
    )
