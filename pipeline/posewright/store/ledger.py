"""The ledger: one row for each decision on a candidate, in one Parquet file per round."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from posewright.store.layout import LEDGER
from posewright.store.schemas import LEDGER_COLUMNS, ROWS_IN_GROUP, TEXT

_VERSION = 4


def write_ledger(folder: Path, decisions: pd.DataFrame) -> None:
    """In an order that lets a reader skip to one sample, or to the rows that hold."""
    ledger = typed(decisions, LEDGER_COLUMNS).sort_values(
        ["best", "sample", "rank"], ascending=[False, True, True]
    )
    ledger.attrs["version"] = _VERSION
    ledger.to_parquet(folder / LEDGER, index=False, row_group_size=ROWS_IN_GROUP)


def read_ledger(folders: Iterable[Path]) -> pd.DataFrame:
    """The rows of those rounds' folders, by round, sample and rank."""
    files = [folder / LEDGER for folder in folders if (folder / LEDGER).exists()]
    if not files:
        return pd.DataFrame(columns=list(LEDGER_COLUMNS))
    ledger = pd.concat([pd.read_parquet(file) for file in files])
    return ledger.sort_values(["round", "sample", "rank", "best"], ignore_index=True)


def typed(rows: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    """Those columns. One that is all null would otherwise be stored without a type."""
    return rows[list(columns)].astype({name: "str" for name in columns if columns[name] == TEXT})
