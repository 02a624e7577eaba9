"""Parse each file format, with its library, into a `Table`."""

from __future__ import annotations

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from mbtikit._extras import require
from mbtikit._labels import TYPES
from mbtikit._limits import check_unpacked_size
from mbtikit.datasets._decoding import open_text, unpack_file
from mbtikit.datasets._table import ABSENT, HEADER_ROWS, Table, as_text, find_header, from_grid

_SEPARATORS = ",\t;|"
_SPREADSHEET_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n')
_LONGEST_EXCEL_CELL = 32_767


@dataclass(frozen=True)
class Options:
    header: int | str | None
    named: Sequence[str]
    separator: str | None
    quoted: bool | str
    encoding: str | None
    sheet: str | None


def read_table(source: Any, options: Options) -> Table:
    if hasattr(source, "columns"):
        return _from_frame(source)
    path = Path(source).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Pass one file, or use load_pan for PAN data.")
    content, suffix = unpack_file(path)
    if suffix in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{path}: {suffix} files are not read. Save it as .xlsx or .csv.")
    if suffix in (".parquet", ".pq"):
        return _from_parquet(str(path), content)
    if suffix in (".xlsx", ".xlsm"):
        return _from_workbook(str(path), content, options)
    text = open_text(content, path, options.encoding)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _from_json(str(path), text)
    return _from_delimited(str(path), text, options)


def _from_frame(frame: Any) -> Table:
    if hasattr(frame, "iloc"):
        if any(name is not None and name not in frame for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [cells.to_numpy(object, na_value=None).tolist() for _, cells in frame.items()]
    else:
        columns = [list(frame[name].to_list()) for name in frame.columns]
    return Table("The frame", list(map(str, frame.columns)), columns, range(len(frame)), "row")


def _from_parquet(source: str, content: bytes) -> Table:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        sizes = (file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups))
        check_unpacked_size(source, sum(sizes), len(content))
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{source} is not a sound Parquet file: {error}") from None
    columns = [column.to_pylist() for column in table.columns]
    return Table(source, table.column_names, columns, range(1, len(table) + 1), "row")


def _head(text: IO[str]) -> str:
    """Read enough whole lines to tell the layout."""
    return "".join(islice(text, HEADER_ROWS * 2))


def _from_json(source: str, text: IO[str]) -> Table:
    """Read an object a line, or one array of objects. Numbers stay as they were written."""
    parse, is_array = (
        json.JSONDecoder(parse_int=str, parse_float=str).decode,
        (head := _head(text)).lstrip()[:1] == "[",
    )
    records: dict[int, Any] = {}
    for number, line in enumerate(
        [head + text.read()] if is_array else chain(io.StringIO(head), text), 1
    ):
        try:
            if not line.isspace():
                records[number] = parse(line)
        except (json.JSONDecodeError, RecursionError) as error:
            number = getattr(error, "lineno", 1) if is_array else number
            cause = getattr(error, "msg", "nested too deeply")
            raise ValueError(f"{source}, line {number}: not valid JSON ({cause}).") from None
    records = dict(enumerate(records[1], 1)) if is_array else records
    unit = "item" if is_array else "line"
    if not records:
        raise ValueError(f"{source} is empty.")
    for number, record in records.items():
        if not isinstance(record, dict):
            raise ValueError(f"{source}, {unit} {number}: expected an object with a user's fields.")
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    columns = [[record.get(name, ABSENT) for record in records.values()] for name in names]
    return Table(source, names, list(columns), list(records), unit)


def _from_delimited(source: str, text: IO[str], options: Options) -> Table:
    def reader(lines: Iterable[str], separator: str, *, strict: bool) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if options.quoted else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict
        )

    def likelihood(separator: str) -> int:
        rows = list(
            islice(reader(io.StringIO(head[:50_000]), separator, strict=False), HEADER_ROWS)
        )
        return find_header(rows, options.named)[1]

    head = _head(text)
    if 4 * head[:100].count("\0") > len(head[:100]) and options.encoding is None:
        raise ValueError(f"{source} is not text. If it is UTF-16, pass encoding='utf-16-le'.")
    if hint := _SPREADSHEET_HINT.match(head):
        head = "\n" + head[hint.end() :]
    rows, starts, limit = [], [1], csv.field_size_limit(2**31 - 1)
    try:
        separator = options.separator or (hint[1] if hint else max(_SEPARATORS, key=likelihood))
        for row in (lines := reader(chain(io.StringIO(head), text), separator, strict=True)):
            rows.append(row)
            starts.append(lines.line_num + 1)
    except csv.Error as error:
        raise ValueError(
            f"{source}, line {starts[-1]}: a double quote is unpaired or the file is cut short "
            f"({error}). If quotes are just text in this file, pass quoted=False."
        ) from None
    finally:
        csv.field_size_limit(limit)
    if options.quoted == "auto":
        _check_no_rows_swallowed(source, rows, starts, separator)
    return from_grid(
        source, rows, starts[:-1], header=options.header, named=options.named, separator=separator
    )


def _check_no_rows_swallowed(
    source: str, rows: list[list[str]], starts: list[int], separator: str
) -> None:
    """Two stray quotes in an unquoted file make one cell of all the rows between them."""
    mark = re.escape(separator)
    like_a_row = r"\S\t\S" if separator == "\t" else rf"(?:^|\S{mark})(?:{'|'.join(TYPES)}){mark}\S"
    matches = re.compile(like_a_row, re.IGNORECASE).search
    for index in np.flatnonzero(np.diff(starts) > 1).tolist():
        cells = (cell for cell in rows[index] if "\n" in cell)
        if any(all(map(matches, _later_lines(cell))) for cell in cells):
            raise ValueError(
                f"{source}, line {starts[index]}: a quote spans what look like other users' rows. "
                "Pass quoted=False if they are, or quoted=True if they are one user's text."
            )


def _later_lines(cell: str) -> Iterator[str]:
    """Yield the start of each line but the first."""
    start = 0
    while start := cell.find("\n", start) + 1:
        yield cell[start : start + 80].partition("\n")[0]


def _from_workbook(source: str, content: bytes, options: Options) -> Table:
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
