"""A file's cells as named columns, each row remembering where it stood."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from operator import itemgetter
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from mbtikit._core.target import normalize_type
from mbtikit.datasets._names import is_known

#: The header is looked for this far down.
HEADER_ROWS = 50
#: The cell of a JSON record that lacks the field. Like NaN, it reads as empty.
ABSENT = float("nan")


@dataclass(frozen=True)
class Table:
    """`names` is None without a header. `places` are line or row numbers, as `unit` says."""

    source: str
    names: list[str] | None
    columns: list[Sequence[Any]]
    places: Sequence[int]
    unit: str

    def texts(self, column: int) -> Sequence[str]:
        cells = self.columns[column]
        return cells if set(map(type, cells)) == {str} else list(map(as_text, cells))

    def refuse(self, row: int, problem: str) -> NoReturn:
        raise ValueError(f"{self.source}, {self.unit} {self.places[row]}: {problem}")


@dataclass(frozen=True)
class Options:
    """`load_users`' options for a file; `named` are the columns that the caller gave."""

    header: int | str | None
    named: Sequence[str]
    separator: str | None
    quoted: bool | str
    encoding: str | None
    sheet: str | None


def as_text(cell: Any) -> str:
    """Return a cell as it would be typed; a missing value is empty."""
    if isinstance(cell, str):
        return cell
    if pd.isna(cell) is True:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def find_header(rows: Sequence[Sequence[str]], named: Sequence[str]) -> tuple[int | None, int]:
    """Return the likeliest header among the rows above the first user, and how sure that is.

    `named` are the columns that the caller gave. None is a table that starts with a user.
    """
    rows, best, most, widest = rows[:HEADER_ROWS], None, 0, 0
    users = (i for i, row in enumerate(rows) if len(row) > 1 and any(map(normalize_type, row)))
    first_user = next(users, None)
    for index, row in enumerate(rows[:first_user]):
        known = sum(is_known(cell) or cell.strip() in named for cell in row)
        filled = sum(bool(cell.strip()) for cell in row)
        # With no types to mark where the users start, only a narrower row can be a title.
        if known > most and (first_user is not None or filled > widest):
            best, most = index, known
        widest = max(widest, filled)
    return best, most if first_user is None else max(most, 2)


def from_grid(
    source: str,
    rows: Sequence[Sequence[str]],
    places: list[int],
    *,
    header: int | str | None,
    named: Sequence[str],
    separator: str | None = None,
) -> Table:
    """Make a table of a text file's rows or, without a `separator`, a sheet's."""
    unit = "line" if separator else "row"
    filled = [bool(row) and bool(row[0].strip() or any(map(str.strip, row))) for row in rows]
    if separator and all(len(row) <= 1 for row in rows):
        filled = list(map(bool, rows))  # in a lone column, "" is a user with no text
    rows, places = list(compress(rows, filled)), list(compress(places, filled))
    if not any(cell.strip() for row in rows for cell in row):
        raise ValueError(f"{source} is empty.")
    if header == "auto":
        index = find_header(rows, named)[0]
    elif header is None or header in places:
        index = None if header is None else places.index(int(header))
    else:
        raise ValueError(f"header={header}, but no row of {source} starts at {unit} {header}.")
    names = None if index is None else [name.strip() for name in rows[index]]
    first = rows[index or 0]
    width = max(place for place, cell in enumerate(first, 1) if cell.strip() or place == 1)
    if index is not None:
        # Files joined end to end repeat their header.
        kept = list(map(first.__ne__, rows)) if width > 1 else [True] * len(rows)
        kept[: index + 1] = [False] * (index + 1)
        rows, places = list(compress(rows, kept)), list(compress(places, kept))
    table = Table(source, names and names[:width], [], places, unit)
    for row in np.flatnonzero(np.fromiter(map(len, rows), int) != width).tolist():
        _check_width(table, row, rows[row], width, separator)
        rows[row] = [*rows[row], *[""] * width][:width]
    table.columns.extend(list(map(itemgetter(column), rows)) for column in range(width))
    return table


def _check_width(
    table: Table, row: int, cells: Sequence[str], width: int, separator: str | None
) -> None:
    found = f"it has {len(cells)} cell{'s' * (len(cells) > 1)}, where {width} were expected."
    if any(map(str.strip, cells[width:])):
        marks = {",": "commas", ";": "semicolons", "\t": "tabs"}.get(
            separator or "", repr(separator)
        )
        cause = f"Put text with unquoted {marks} in double quotes, or pass separator= or header=."
        table.refuse(
            row, f"{found} {cause if separator else 'Name every column, or pass header=.'}"
        )
    if len(cells) < width and separator:
        table.refuse(
            row, f"{found} Text with line breaks must be in double quotes, and notes removed."
        )
