"""Pose features for the rows of a table, reading each image once."""

import numpy as np
import pandas as pd

from posewright.data.images import ImageStore, read_image
from posewright.data.poses import BOX, Array, poses_of
from posewright.progress import progress
from posewright.selection.features import pose_features


def features_of(
    rows: pd.DataFrame, images: ImageStore, joints: int, *, circular: bool = False
) -> Array:
    """(rows, features), for rows that each have a sample and a pose."""
    poses, boxes, files = poses_of(rows, joints), rows[BOX].to_numpy(float), rows["image"].tolist()
    groups = list(rows.groupby("sample").indices.values())
    features = np.concatenate(
        [
            pose_features(
                read_image(images / files[same[0]]), boxes[same[0]], poses[same], circular=circular
            )
            for same in progress(groups, "pose features")
        ]
    )
    return np.asarray(features[np.argsort(np.concatenate(groups))])
