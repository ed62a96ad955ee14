"""Tables in text files, as programs, spreadsheets and people write them."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from posewright.errors import UserError

MAX_BYTES = 1_000_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The named columns as stripped text, indexed by line number.

    The header is the first line that names all `required` columns, in any order and letter case.
    That also settles the separator. Lines above it, empty rows and other columns are ignored.
    """
    lines = io.StringIO(_read_text(path)).readlines()
    start, separator, header = _find_header(path, lines, required, aliases or {})
    names = [name for name in (*required, *optional) if name in header]
    if twice := [name for name in names if header.count(name) > 1]:
        raise UserError(f"{path}, line {start + 1}: two columns are named {twice[0]}.")
    positions = [header.index(name) for name in names]
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    rows = {}
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            line = start + 1 + reader.line_num
            if any(cells[len(header) :]):
                raise UserError(
                    f"{path}, line {line}: has more cells than the header's {len(header)}. "
                    f"Quote each value that contains {separator!r}."
                )
            cells += [""] * (len(header) - len(cells))
            picked = [cells[position] for position in positions]
            if any(picked) and [cell.lower() for cell in picked] != names:
                rows[line] = picked
    except csv.Error as error:
        raise UserError(f"{path}, line {start + 1 + reader.line_num}: {error}.") from error
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=str)


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text. Save it as CSV UTF-8.") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from error


def _find_header(
    path: Path, lines: list[str], required: Sequence[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in _SEPARATORS:
            names = [cell.strip().strip('"').strip().lower() for cell in line.split(separator)]
            header = [
                name if aliases.get(name) in names else aliases.get(name, name) for name in names
            ]
            if set(required) <= set(header):
                while not header[-1]:
                    header.pop()
                return number, separator, header
    raise UserError(f"{path}: has no header line with the columns {', '.join(required)}.")
