"""Read xlsx."""

from __future__ import annotations

import io
import zipfile

from mbtikit._core.extras import require
from mbtikit._core.limits import check_unpacked_size
from mbtikit.datasets._table import (
    Options,
    Table,
    as_text,
    find_header,
    from_grid,
)

_LONGEST_EXCEL_CELL = 32_767


def read_workbook(source: str, content: bytes, options: Options) -> Table:
    sheets = _read_sheets(source, content, results=False)
    if any(cell.startswith("=") for rows in sheets.values() for row in rows for cell in row):
        # A formula counts as its result. Without a sound one, it is a post that began with "=".
        for name, results in _read_sheets(source, content, results=True).items():
            for row, computed in zip(sheets[name], results, strict=True):
                row[:] = [
                    b if a[:1] == "=" and b and b[0] != "#" else a
                    for a, b in zip(row, computed, strict=True)
                ]
    likely = [name for name, rows in sheets.items() if find_header(rows, options.named)[1] > 1]
    chosen = (
        [options.sheet] if options.sheet else likely or [name for name in sheets if sheets[name]]
    )
    if len(chosen) != 1 or chosen[0] not in sheets:
        raise ValueError(f"{source} has the sheets {list(sheets)}. Choose one with sheet=.")
    rows = sheets[chosen[0]]
    for number, row in enumerate(rows, 1):
        if _LONGEST_EXCEL_CELL in map(len, row):
            raise ValueError(
                f"{source}, row {number}: a cell has {_LONGEST_EXCEL_CELL:,} characters, where "
                "Excel cuts text short. Load the file that this workbook was made from."
            )
    places = list(range(1, len(rows) + 1))
    return from_grid(source, rows, places, header=options.header, named=options.named)


def _read_sheets(source: str, content: bytes, *, results: bool) -> dict[str, list[list[str]]]:
    require("defusedxml", "data")  # with it, openpyxl refuses XML entities
    openpyxl, sheets = require("openpyxl", "data"), {}
    unescape = require("openpyxl.utils.escape", "data").unescape
    try:
        sizes = (file.file_size for file in zipfile.ZipFile(io.BytesIO(content)).infolist())
        check_unpacked_size("It", sum(sizes), len(content))
        for sheet in openpyxl.load_workbook(
            io.BytesIO(content), True, data_only=results
        ).worksheets:
            sheet.reset_dimensions()  # some programs state a smaller size than they write
            rows = sheet.iter_rows(values_only=True)
            sheets[sheet.title] = [[unescape(as_text(cell)) for cell in row] for row in rows]
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise ValueError(f"{source} cannot be read as an .xlsx workbook. {error}") from None
    return sheets
