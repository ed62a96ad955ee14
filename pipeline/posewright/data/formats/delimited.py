"""Tables in text files, as programs, spreadsheets and people write them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from posewright.data.formats.documents import read_text
from posewright.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
_FORMULA = r"(?=[=+\-@\t\r])"


def read_rows(
    path: Path, is_header: Callable[[list[str]], bool], header: str
) -> Iterator[tuple[int, list[str]]]:
    """(line number, stripped cells) from the header on, without empty rows or empty last cells.

    The header is the first line whose cells, in lower case, satisfy `is_header`. That also
    settles the separator. `header` describes it, for the message if there is none.
    """
    lines = io.StringIO(read_text(path)).readlines()
    tries = ((n, s) for n in range(min(len(lines), _HEADER_WITHIN)) for s in _SEPARATORS)
    for start, separator in tries:
        if is_header(
            [cell.strip().strip('"').strip().lower() for cell in lines[start].split(separator)]
        ):
            break
    else:
        raise UserError(f"{path}: has no header line {header}.")
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield start + reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{path}, line {start + reader.line_num}: {error}.") from error


def filled(path: Path, line: int, cells: list[str], width: int) -> list[str]:
    if len(cells) > width:
        raise UserError(
            f"{path}, line {line}: has more cells than the header's {width}. "
            "Quote each value that contains the separator."
        )
    return cells + [""] * (width - len(cells))


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The named columns as text, indexed by line number. They may stand in any order and case."""
    import pandas as pd

    def columns(cells: list[str]) -> list[str]:
        names, other = [cell.lower() for cell in cells], aliases or {}
        return [name if other.get(name) in names else other.get(name, name) for name in names]

    lines = read_rows(
        path,
        lambda cells: set(required) <= set(columns(cells)),
        f"with the columns {', '.join(required)}",
    )
    start, first = next(lines)
    header = columns(first)
    names = [name for name in (*required, *optional) if name in header]
    if twice := [name for name in names if header.count(name) > 1]:
        raise UserError(f"{path}, line {start}: two columns are named {twice[0]}.")
    positions = [header.index(name) for name in names]
    rows = {}
    for line, cells in lines:
        cells = filled(path, line, cells, len(header))
        picked = [cells[position] for position in positions]
        if any(picked) and [cell.lower() for cell in picked] != names:
            rows[line] = picked
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=str)


def numbers(path: Path, cells: pd.Series[str]) -> pd.Series[float]:
    """Cells indexed by line, with a decimal point or comma. NaN where one says that it is empty."""
    import pandas as pd

    cells = cells.mask(cells.str.lower().isin(_MISSING))
    with_comma = cells[cells.str.contains(",", regex=False, na=False)]
    could_be_thousands = with_comma.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}(\.\d*)?")
    if could_be_thousands.all() or cells.str.contains(".", regex=False, na=False).any():
        refuse(path, with_comma, "is ambiguous: write a decimal point, and no thousands separator")
    values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(np.float64)
    refuse(path, cells[~np.isfinite(values) & cells.notna()], "is not a number")
    return values


def refuse(path: Path, cells: pd.Series[str], problem: str) -> None:
    """Raise for the first of `cells`, if there is any."""
    if len(cells):
        raise UserError(f"{path}, line {cells.index[0]}: {cells.iloc[0]!r} {problem}.")


def as_text(value: str, guard: str = "'") -> str:
    """A cell that no spreadsheet runs as a formula. A path takes `./` for a guard."""
    return re.sub(f"^{_FORMULA}", guard, value)


def from_text(cell: str) -> str:
    return re.sub(f"^'{_FORMULA}", "", cell)
