"""Poses as arrays, and as the `x` and `y` list columns of a table."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Array = NDArray[Any]
Poses = Array
"""(samples, joints, 2): x and y in 0-based pixels of the image as displayed; NaN is missing."""

BOX = ["left", "top", "right", "bottom"]
"""The columns of a sample's box, measured from the image's outer edge: (0, 0, w, h) is all."""


def stack(column: pd.Series[Any], joints: int) -> Array:
    """A column with one value per joint in each row, as (rows, joints)."""
    return np.array(column.tolist(), dtype=np.float64).reshape(len(column), joints)


def poses_of(table: pd.DataFrame, joints: int) -> Poses:
    return np.stack([stack(table["x"], joints), stack(table["y"], joints)], axis=-1)


def with_poses(table: pd.DataFrame, poses: Poses) -> pd.DataFrame:
    return table.assign(x=as_column(poses[..., 0], table), y=as_column(poses[..., 1], table))


def as_column(values: Array, table: pd.DataFrame) -> pd.Series[Any]:
    """(rows, joints) as a list column of `table`."""
    import pandas as pd

    return pd.Series(list(values), index=table.index, dtype=object)


def known(poses: Poses) -> Array:
    """(samples, joints): whether each joint has a position."""
    return np.asarray(np.isfinite(poses).all(axis=-1))


def positions_by(keys: pd.Series[Any] | Array) -> dict[Any, Array]:
    """The positions at which each key stands, in order of key. Missing keys are left out."""
    import pandas as pd

    series = pd.Series(keys)
    return {key: np.asarray(rows) for key, rows in series.groupby(series).indices.items()}
