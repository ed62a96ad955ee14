"""Rendered, articulated figures, on which the demo runs the real loop."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.io import savemat

from posewright.data.figures.drawing import draw_scene
from posewright.data.figures.motion import ACTIONS, sample_body

ACTIONS_FILE = "actions.csv"


def write_figures(folder: Path, count: int) -> None:
    """A dataset in LSP's layout, with an actions file. Figure n is the same for any `count`."""
    (folder / "images").mkdir(parents=True)
    joints, tags = np.zeros((3, 14, count)), {}
    for number in range(count):
        rng = np.random.default_rng(number)
        action = list(ACTIONS)[number % len(ACTIONS)]
        image, pose = draw_scene(sample_body(action, rng), rng)
        name = f"im{number + 1:04}.jpg"
        Image.fromarray(image).save(folder / "images" / name, quality=90)
        joints[:2, :, number], tags[name] = pose.T + 1, action
    savemat(folder / "joints.mat", {"joints": joints})
    pd.Series(tags, name="action").to_csv(folder / ACTIONS_FILE, index_label="image")
