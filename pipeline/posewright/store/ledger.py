"""The ledger: one row for each decision on a candidate, in one Parquet file per round."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from posewright.data.poses import BOX
from posewright.store.layout import LEDGER

_VERSION = 3
COLUMNS = [
    *("round", "sample", "image", "source", *BOX, "action", "action_by"),
    *("model", "model_note", "selector", "rank", "score", "x", "y", "probability"),
    *("calibrated", "margin"),
    *("cluster", "log_bayes_factor", "log_bound", "outlier"),
    *("kept", "decision", "reason"),
]


def write_ledger(folder: Path, decisions: pd.DataFrame) -> None:
    ledger = decisions[COLUMNS]
    ledger.attrs["version"] = _VERSION
    ledger.to_parquet(folder / LEDGER, index=False)


def read_ledger(folders: Iterable[Path], samples: list[str] | None = None) -> pd.DataFrame:
    """The rows of those rounds' folders, in order: all of them, or some samples'."""
    filters = [("sample", "in", samples)] if samples else None
    files = [folder / LEDGER for folder in folders if (folder / LEDGER).exists()]
    tables = [pd.read_parquet(file, filters=filters) for file in files]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
