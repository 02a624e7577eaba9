"""Find the header and the body among the rows of a text file or a sheet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core.input_error import InputError
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.names import is_known, type_in
from mbtikit.datasets._reading.options import Options
from mbtikit.datasets._reading.table import Table, gather, in_batches, text_array

#: The header is looked for this far down.
HEADER_ROWS = 50
#: The number of a line or row, and its cells.
Row = tuple[int, list[str]]
_MARKS = {",": "commas", ";": "semicolons", "\t": "tabs"}


def find_header(rows: Sequence[Sequence[str]], named: Sequence[str]) -> tuple[int | None, int]:
    """Return the likeliest header among the rows above the first user, and how sure that is."""
    rows, best, most, widest = rows[:HEADER_ROWS], None, 0, 0
    users = (i for i, row in enumerate(rows) if len(row) > 1 and any(map(type_in, row)))
    first_user, named = next(users, None), [name.casefold() for name in named]
    for index, row in enumerate(rows[:first_user]):
        known = sum(is_known(cell) or cell[:200].strip().casefold() in named for cell in row)
        filled = sum(bool(cell.strip()) for cell in row)
        # With no types to mark where the users start, only a narrower row can be a title.
        if known > most and (first_user is not None or filled > widest):
            best, most = index, known
        widest = max(widest, filled)
    return best, most if first_user is None else max(most, 2)


def from_grid(
    file: File,
    head: list[Row],
    rows: Callable[[], Iterator[Row]],
    options: Options,
    separator: str | None = None,
    parse: Callable[[int, int], list[pa.ChunkedArray] | None] = lambda line, width: None,
) -> Table:
    """`head` is the first of `rows`, which are a sheet's if there is no `separator`.

    `parse` takes the body's first line and width, and is a quicker way to it, where it works.
    """
    unit, header = "line" if separator else "row", options.header
    skipped = header if isinstance(header, int) else 0
    top = [row for row in head if row[0] >= skipped and "".join(row[1]).strip()]
    if skipped and (not top or top[0][0] != skipped):
        raise InputError(f"No row of {file.name} starts at {unit} {header}.", "Check {}.", "header")
    if not top:
        raise ValueError(f"{file.name} is empty.")
    found = find_header([cells for _, cells in top], options.named)[0]
    index = found if header == "auto" else 0 if skipped else None
    first_number, first = top[index or 0]
    width = max(place for place, cell in enumerate(first, 1) if cell.strip())
    names = [] if index is None else [name.strip() for name in first[:width]]

    def body() -> Iterator[Row]:
        return dropwhile(lambda row: row[0] < first_number + bool(names), rows())

    def batch_of(batch: list[Row]) -> pa.Table:
        cells = (_fitted(f"{file.name}, {unit} {n}", row, width, separator) for n, row in batch)
        arrays = list(map(text_array, zip(*cells, strict=True)))
        return pa.table(arrays, names=list(map(str, range(width))))

    start = next((number for number, _ in head if number >= first_number + bool(names)), None)
    columns = parse(start, len(first)) if start else None
    if columns is None or not all(pc.all(_is_blank(c)).as_py() for c in columns[width:]):
        columns = gather(file, map(batch_of, in_batches(body()))).columns
    place = lambda row: f"{unit} {next(islice(body(), row, None))[0]}"  # noqa: E731
    table = Table(file.name, names, columns[:width], np.arange(len(columns[0])), place)
    if separator and len(first) == 1:  # in a lone column, "" is a user with no text
        return table
    table = table.without(_in_every_column(table, lambda cells, _: _is_blank(cells)), "empty rows")
    if len(names) < 2:
        return table
    # Files joined end to end repeat their header, and their byte-order mark.
    is_name = lambda cells, c: pc.equal(pc.utf8_trim(cells, ' \ufeff"'), names[c])  # noqa: E731
    return table.without(_in_every_column(table, is_name), "repeats of the header")


def _is_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))


def _in_every_column(table: Table, test: Callable[..., pa.ChunkedArray]) -> np.ndarray:
    passed = np.ones(len(table.rows), bool)
    # The shortest columns usually settle it.
    for column in np.argsort([cells.nbytes for cells in table.columns]).tolist():
        if passed.any():
            passed &= table.where(column, test, column)
    return passed


def _fitted(place: str, cells: list[str], width: int, separator: str | None) -> list[str]:
    if len(cells) == width:
        return cells
    found = (
        f"{place}: it has {len(cells)} cell{'s' * (len(cells) > 1)}, where {width} were expected."
    )
    if "".join(cells[width:]).strip():
        if not separator:
            raise InputError(found, "Name every column, or pass {}.", "header")
        cause = f"Text with unquoted {_MARKS.get(separator, 'separators')} needs double quotes."
        raise InputError(f"{found} {cause}", "Add them, or pass {} or {}.", "separator", "header")
    if len(cells) < width and separator and "".join(cells).strip():
        raise ValueError(f"{found} Put text with line breaks in double quotes, and remove notes.")
    return [*cells, *[""] * width][:width]
