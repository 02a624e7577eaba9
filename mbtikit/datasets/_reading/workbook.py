"""Read xlsx."""

from __future__ import annotations

import io
import zipfile
from functools import cache

from mbtikit._core import limits
from mbtikit._core.extras import require
from mbtikit._core.input_error import InputError
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.grid import find_header, from_grid
from mbtikit.datasets._reading.options import Options
from mbtikit.datasets._reading.records import as_text
from mbtikit.datasets._reading.table import Table

_LONGEST_EXCEL_CELL = 32_767


def read_workbook(file: File, options: Options) -> Table:
    sheets = _read_sheets(file, results=False)
    if any(cell.startswith("=") for rows in sheets.values() for row in rows for cell in row):
        # A formula counts as its result. Without a sound one, it is a post that began with "=".
        for name, results in _read_sheets(file, results=True).items():
            for row, computed in zip(sheets[name], results, strict=True):
                pairs = zip(row, computed, strict=True)
                row[:] = [b if a[:1] == "=" and b[:1] not in "#" else a for a, b in pairs]
    likely = [name for name, rows in sheets.items() if find_header(rows, options.named)[1] > 1]
    chosen = [options.sheet] if options.sheet else likely or list(filter(sheets.get, sheets))
    if len(chosen) != 1 or chosen[0] not in sheets:
        raise InputError(f"{file.name} has the sheets {list(sheets)}.", "Pass {}.", "sheet")
    for number, row in enumerate(rows := sheets[chosen[0]], 1):
        if _LONGEST_EXCEL_CELL in map(len, row):
            raise ValueError(
                f"{file.name}, row {number}: a cell has {_LONGEST_EXCEL_CELL:,} characters, where "
                "Excel cuts text short. Load the file that this workbook was made from."
            )
    return from_grid(file, list(enumerate(rows, 1)), lambda: enumerate(rows, 1), options)


def _read_sheets(file: File, *, results: bool) -> dict[str, list[list[str]]]:
    require("defusedxml", "data")  # with it, openpyxl refuses XML entities
    openpyxl, content, size = require("openpyxl", "data"), io.BytesIO(file.read()), 0
    unescape = cache(require("openpyxl.utils.escape", "data").unescape)
    sheets: dict[str, list[list[str]]] = {}
    try:
        file.check_size(sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
        for sheet in openpyxl.load_workbook(content, True, data_only=results).worksheets:
            sheet.reset_dimensions()  # some programs state a smaller size than they write
            rows = sheets[sheet.title] = []
            for cells in sheet.iter_rows(values_only=True):
                rows.append(row := [unescape(as_text(cell) or "") for cell in cells])
                # One stored string can fill any number of cells.
                size += (
                    limits.BYTES_PER_ROW + limits.BYTES_PER_VALUE * len(row) + sum(map(len, row))
                )
                file.check_size(size)
    except (zipfile.BadZipFile, LookupError, OSError, SyntaxError, ValueError) as error:
        raise ValueError(f"{file.name} cannot be read as an .xlsx workbook. {error}") from None
    return sheets
