"""Find the header and the body among rows of cells, those of a sheet or of delimited text."""

import io
import zipfile
from collections.abc import Iterable
from functools import cache
from itertools import batched, chain, islice, tee

import pyarrow as pa

from mbtikit._core import limits
from mbtikit._core.messages import InputError, require
from mbtikit.datasets._reading.files import DAMAGE, File
from mbtikit.datasets._reading.options import Options
from mbtikit.datasets._reading.records import as_text
from mbtikit.datasets._reading.table import (
    ROWS_PER_BATCH,
    Column,
    Table,
    gather,
    is_heading,
    text_array,
    type_in,
)

#: The header is looked for this far down.
HEADER_ROWS = 50
#: The number of a line or row, and its cells.
Row = tuple[int, list[str]]
_MARKS = {",": "commas", ";": "semicolons", "\t": "tabs"}
_LONGEST_EXCEL_CELL = 32_767


def is_typed(cells: list[str]) -> bool:
    return len(cells) > 1 and any(map(type_in, cells))


def find_header(rows: Iterable[Row], options: Options) -> tuple[Row | None, int]:
    """Return the likeliest header above the first user, and how many signs of a table there are."""
    named, widest = {name.casefold() for name in options.named}, 0
    best: tuple[Row | None, int] = (None, 0)
    best_if_untyped = best  # with no types to mark the first user, only a narrower row is a title
    for row in islice(rows, HEADER_ROWS):
        if is_typed(row[1]):
            return best[0], max(best[1], 2)
        cells = list(filter(None, (cell[:200].strip() for cell in row[1])))
        n_known = sum(is_heading(cell) or cell.casefold() in named for cell in cells)
        if n_known > best[1]:
            best = row, n_known
        if n_known > best_if_untyped[1] and len(cells) > widest:
            best_if_untyped = row, n_known
        widest = max(widest, len(cells))
    return best_if_untyped


def find_start(file: File, rows: Iterable[Row], options: Options) -> tuple[Row, list[str | int]]:
    """Return the table's first row, and the columns' names, or positions if it is no header."""
    filled, ahead = tee(row for row in rows if "".join(row[1]).strip())
    header = find_header(ahead, options)[0] if options.header == "auto" else None
    if isinstance(options.header, int):
        header = next((row for row in filled if row[0] == options.header), None)
        if not header:
            problem = f"No row of {file.name} starts at line {options.header}."
            raise InputError(problem, "Check {}.", "header")
    if not (first := header or next(filled, None)):
        raise ValueError(f"{file.name} is empty.")
    width = max(place for place, cell in enumerate(first[1], 1) if cell.strip())
    if width > limits.MOST_COLUMNS:
        raise ValueError(f"{file.name} has {width:,} columns, of at most {limits.MOST_COLUMNS:,}.")
    return first, [cell.strip() if header else place for place, cell in enumerate(first[1][:width])]


def gather_rows(file: File, rows: Iterable[Row], width: int, separator: str = "") -> pa.Table:
    """Give each row `width` cells. Those of a sheet, which has no `separator`, may end early."""

    def fitted(number: int, cells: list[str]) -> list[str]:
        place = f"{file.name}, {'line' if separator else 'row'} {number}"
        found = f"{place}: the row's width is {len(cells)}, but the first row's is {width}."
        if "".join(cells[width:]).strip():
            if not separator:
                raise InputError(found, "Name every column, or pass {}.", "header")
            found += f" Text with unquoted {_MARKS.get(separator, 'separators')} needs quotes."
            cure = "Add them, remove any title above the table, or pass {} or {}."
            raise InputError(found, cure, "separator", "header")
        if len(cells) < width and separator and "".join(cells).strip():
            raise ValueError(f"{found} Put text with line breaks in quotes, and remove notes.")
        return [*cells, *[""] * width][:width]

    def batch_of(batch: Iterable[Row]) -> pa.Table:
        even = (cells if len(cells) == width else fitted(number, cells) for number, cells in batch)
        return pa.table({str(i): text_array(x) for i, x in enumerate(zip(*even, strict=True))})

    return gather(file, map(batch_of, batched(rows, ROWS_PER_BATCH, strict=False)))


def read_workbook(file: File, options: Options) -> Table:
    sheets = _read_sheets(file, results=False)
    if any(cell.startswith("=") for _, row in chain(*sheets.values()) for cell in row):
        # A formula counts as its result. Without a sound one, it is a post that began with "=".
        results = chain(*_read_sheets(file, results=True).values())
        for (_, row), (_, computed) in zip(chain(*sheets.values()), results, strict=True):
            pairs = zip(row, computed, strict=True)
            row[:] = [b if a[:1] == "=" and b[:1] not in "#" else a for a, b in pairs]
    likely = [name for name, rows in sheets.items() if find_header(rows, options)[1] > 1]
    chosen = [options.sheet] if options.sheet else likely or list(filter(sheets.get, sheets))
    if len(chosen) != 1 or chosen[0] not in sheets:
        raise InputError(f"{file.name} has the sheets {list(sheets)}.", "Pass {}.", "sheet")
    for number, row in (rows := sheets[chosen[0]]):
        if _LONGEST_EXCEL_CELL in map(len, row):
            raise ValueError(
                f"{file.name}, row {number}: a cell has {_LONGEST_EXCEL_CELL:,} characters, where "
                "Excel cuts text short. Load the file that this workbook was made from."
            )
    (start, _), names = find_start(file, rows, options)
    start += isinstance(names[0], str)
    columns = list(map(Column, names, gather_rows(file, rows[start - 1 :], len(names)).columns))
    return Table(file.name, columns, lambda row: f"row {start + row}", is_grid=True)


def _read_sheets(file: File, *, results: bool) -> dict[str, list[Row]]:
    require("defusedxml", "data")  # with it, openpyxl refuses XML entities
    openpyxl, content, size = require("openpyxl", "data"), io.BytesIO(file.read()), 0
    unescape = cache(require("openpyxl.utils.escape", "data").unescape)
    sheets: dict[str, list[Row]] = {}
    try:
        file.check_size(sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
        for sheet in openpyxl.load_workbook(content, True, data_only=results).worksheets:
            sheet.reset_dimensions()  # some programs state a smaller size than they write
            rows = sheets[sheet.title] = []
            for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
                rows.append((number, row := [unescape(as_text(cell) or "") for cell in cells]))
                size += sum(map(len, row))  # one stored string can fill any number of cells
                size += limits.BYTES_PER_ROW + limits.BYTES_PER_VALUE * len(row)
                file.check_size(size)
    except (*DAMAGE, LookupError, SyntaxError, ValueError) as error:
        raise ValueError(f"{file.name} cannot be read as an .xlsx workbook. {error}") from None
    return sheets
