"""Poses as a table with one row per joint, as `predict` writes and `evaluate` reads it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.dataset import Dataset
from posewright.data.formats.delimited import read_table
from posewright.data.names import NameIndex
from posewright.data.poses import Array, Poses
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError

_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")


def predictions_table(
    names: Sequence[str], poses: Poses, confidence: Array, skeleton: Skeleton
) -> pd.DataFrame:
    # A spreadsheet would run a name such as =1+1.jpg; with ./ in front it is the same file.
    safe = [f"./{name}" if name.startswith(tuple("=+-@\t\r")) else name for name in names]
    return pd.DataFrame(
        {
            "image": np.repeat(safe, len(skeleton.joints)),
            "frame": 0,
            "instance": 0,
            "joint": np.tile(skeleton.joints, len(names)),
            "x": poses[..., 0].ravel().round(3),
            "y": poses[..., 1].ravel().round(3),
            "confidence": confidence.ravel().round(4),
        }
    )


def read_predictions(path: Path, truth: Dataset, skeleton: Skeleton) -> tuple[Array, Poses]:
    """The positions in `truth` of the images that the file lists, and their main subjects' poses.

    A joint without a row, or without a number, is NaN.
    """
    table = read_table(path, ["image", "joint", "x", "y"], ["instance"])
    if table.empty:
        raise UserError(f"{path}: has a header but no predictions.")
    index = NameIndex([instance.name for instance in truth.instances])
    first = table["image"].drop_duplicates()
    found = {name: index.find(name, f"{path}, line {line}") for line, name in first.items()}
    table["position"] = table["image"].map(found)
    _refuse(path, table["image"][table["position"].isna()], f"is not an image of {truth.root}")
    spelling = table["joint"].str.lower().str.replace(r"[\s-]+", "_", regex=True)
    table["column"] = spelling.map({joint.lower(): n for n, joint in enumerate(skeleton.joints)})
    _refuse(
        path,
        table["joint"][table["column"].isna()],
        f"is none of the joints {', '.join(skeleton.joints)}",
    )
    if "instance" in table:
        number = _numbers(path, table["instance"]).fillna(0)
        table = table[number == number.groupby(table["position"]).transform("min")]
    twice = table[table.duplicated(["position", "column"])]
    _refuse(path, twice["image"] + " " + twice["joint"], "stands twice")
    positions, rows = np.unique(table["position"].to_numpy(int), return_inverse=True)
    poses = np.full((len(positions), len(skeleton.joints), 2), np.nan)
    points = np.column_stack([_numbers(path, table["x"]), _numbers(path, table["y"])])
    poses[rows, table["column"].to_numpy(int)] = points
    return positions, poses


def _numbers(path: Path, cells: "pd.Series[str]") -> "pd.Series[float]":
    cells = cells.mask(cells.str.lower().isin(_MISSING))
    with_comma = cells[cells.str.contains(",", regex=False, na=False)]
    could_be_thousands = with_comma.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}(\.\d*)?")
    if could_be_thousands.all() or cells.str.contains(".", regex=False, na=False).any():
        _refuse(path, with_comma, "is ambiguous: write a decimal point, and no thousands separator")
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(np.float64)
    _refuse(path, cells[numbers.isna() & cells.notna()], "is not a number")
    return numbers


def _refuse(path: Path, cells: "pd.Series[str]", problem: str) -> None:
    if len(cells):
        raise UserError(f"{path}, line {cells.index[0]}: {cells.iloc[0]!r} {problem}.")
