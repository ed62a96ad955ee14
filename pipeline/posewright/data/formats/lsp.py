"""Leeds Sports Pose and its extension: a `joints.mat` beside a folder `images`."""

import hashlib
import re
from pathlib import Path

import numpy as np

from posewright.data.dataset import Dataset, Instance, Picture
from posewright.data.formats import human, matlab
from posewright.data.formats.actions import with_actions
from posewright.data.images import find_files
from posewright.errors import UserError

ACTIONS = Path(__file__).with_name("lsp-actions.csv")
# Other sets borrow LSP's layout and file names, so the shipped tags go by its first image.
_FIRST_IMAGE_SHA256 = "aeeb8a05a805eac0e20b8bccdd893fd14dc896aeebd751f929c2c7b92d2b0784"


def read(file: Path, root: Path) -> Dataset:
    joints = np.atleast_3d(matlab.read_variable(file, "joints"))
    original = joints.shape[:2] == (3, 14)
    if (
        not (original or joints.shape[:2] == (14, 3))
        or joints.ndim > 3
        or joints.dtype.kind not in "fiu"
    ):
        raise UserError(
            f"{file}: needs a variable `joints` with numbers of shape (3, 14, N) or (14, 3, N), "
            f"but has {joints.shape}."
        )
    joints = joints.astype(np.float64).transpose((2, 1, 0) if original else (2, 0, 1))
    poses = joints[..., :2] - 1
    if not original:  # there the flag means visible, and an invisible joint's position is junk
        poses[joints[..., 2] == 0] = np.nan

    numbered = {
        int(match[1]): image
        for image in find_files(file.parent / "images", depth=0)
        if (match := re.fullmatch(r"im(\d+)", image.stem.lower()))
    }
    pictures = []
    for number, pose in enumerate(poses, 1):
        image = numbered.get(number)
        name = image.name if image else f"im{number:0{4 if original else 5}}.jpg"
        within = (file.parent / name).relative_to(root).as_posix()
        pictures.append(Picture(within, image, (Instance(pose),)))
    aliases = {"parkour": "gymnastics"}
    dataset = Dataset("lsp" if original else "lspet", root, pictures, human.LSP, aliases)
    if 1 in numbered and hashlib.sha256(pictures[0].content()).hexdigest() == _FIRST_IMAGE_SHA256:
        return with_actions(dataset, ACTIONS, by="lsp-actions.csv (model-labelled)")
    return dataset
