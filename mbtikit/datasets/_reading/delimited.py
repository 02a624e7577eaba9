"""Read CSV and its kin: with pyarrow if it is regular, else with the strict and slow csv module."""

import csv
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mbtikit._core import limits
from mbtikit._core.messages import InputError
from mbtikit.datasets._reading import grid
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.options import Options
from mbtikit.datasets._reading.table import Column, Table, gather

_HEAD_BYTES = _BYTES_PER_SCAN = 2**20
_BLOCK_SIZES = (2**22, 2**27)  # small blocks are faster, but a row must fit in one
_MANY_QUOTES = 500  # a file with this many well-placed pairs was quoted by a program, not by chance
_QUOTED = re.compile(rb'"[^"]*+"')


def find_separator(file: File, head: bytes, options: Options) -> tuple[str, bool]:
    """Return what stands between cells, and whether the text is surely a table."""
    scores, first_line = {}, head.partition(b"\n")[0]
    marks = options.separator or ",\t;|"
    for mark in sorted(marks, key=lambda mark: mark.encode() not in first_line):
        header, n_signs = grid.find_header(_rows(file, head, mark, options), options)
        width = len(header[1]) if header else 0
        if header and n_signs + (mark == "\t" and width > 1) > 1:
            return mark, True
        scores[mark] = n_signs, width
    separator = max(marks, key=scores.__getitem__)
    rows = islice(_rows(file, head, separator, options), grid.HEADER_ROWS)
    are_typed = [grid.is_typed(cells) for _, cells in rows if "".join(cells).strip()]
    return separator, sum(are_typed) > max(len(are_typed) / 2, 1)


def read_delimited(file: File, content: bytes, separator: str, options: Options) -> Table:
    head = content[: len(content) - len(content.lstrip()) + _HEAD_BYTES]
    (start, first), names = grid.find_start(file, _rows(file, head, separator, options), options)
    n_headers = int(isinstance(names[0], str))

    def rows_of(content: bytes) -> Iterator[grid.Row]:
        file.check_size(limits.BYTES_PER_VALUE * content.count(separator.encode()))
        rows = _rows(file, content, separator, options, strict=True)
        return (row for row in rows if row[0] >= start)

    def place(row: int) -> str:
        rows = rows_of(file.utf8(options.encoding))  # read again, so that `content` can be freed
        return f"line {next(islice(rows, row + n_headers, None))[0]}"

    regular = _parse_regular(file, content, start, len(names), separator, options)
    cells = regular or grid.gather_rows(file, rows_of(content), len(names), separator)
    columns = list(map(Column, names, cells[n_headers:].columns))
    # In a lone column, "" is a user with no text.
    table = Table(file.name, columns, place, is_grid=len(first) > 1)
    if options.quoted == "auto" and b'"' in content:
        quoted = [match[0] for match in islice(_QUOTED.finditer(content), _MANY_QUOTES)]
        if not regular or len(quoted) < _MANY_QUOTES:
            _check_no_rows_swallowed(table, separator, quoted)
    return table


def _parse_regular(
    file: File, content: bytes, start: int, width: int, separator: str, options: Options
) -> pa.Table | None:
    """Return None if the rows are uneven, or a quote is out of place."""
    if not separator.isascii():
        return None
    types = dict.fromkeys(map(str, range(width)), pa.large_string())
    reading = pyarrow.csv.ReadOptions(use_threads=False, skip_rows=start - 1, column_names=[*types])
    converting = pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types)
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True)
    parsing.quote_char = '"' if options.quoted else False
    with ThreadPoolExecutor(1) as pool:
        are_sound = pool.submit(_are_quotes_sound, content, separator)
        for size in _BLOCK_SIZES:
            reading.block_size, data = size, pa.BufferReader(content)
            with suppress(pa.ArrowInvalid):
                blocks = pyarrow.csv.open_csv(data, reading, parsing, converting)
                cells = gather(file, map(pa.table, blocks))
                return cells if not options.quoted or are_sound.result() else None
    return None


def _are_quotes_sound(content: bytes, separator: str) -> bool:
    """Check that each quote opens a cell, closes one or is doubled, which pyarrow does not."""
    data, count, is_edge = np.frombuffer(content, np.uint8), 0, np.zeros(256, bool)
    is_edge[list(f'"\r\n{separator}'.encode())] = True
    for start in range(0, len(data), _BYTES_PER_SCAN):
        quotes = start + np.flatnonzero(data[start : start + _BYTES_PER_SCAN] == ord('"'))
        outside = np.concatenate([quotes[count % 2 :: 2] - 1, quotes[1 - count % 2 :: 2] + 1])
        if not is_edge[data.take(outside, mode="clip")].all():
            return False
        count += len(quotes)
    return count % 2 == 0


def _rows(
    file: File, content: bytes, separator: str, options: Options, strict: bool = False
) -> Iterator[grid.Row]:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", "ignore")  # a head may cut a character
    quote = '"' if options.quoted else None
    reader = csv.reader(
        lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict
    )
    while True:
        usual = csv.field_size_limit(limits.MOST_CHARACTERS_PER_USER)  # global, so it is put back
        line = reader.line_num + 1
        try:
            while (cells := next(reader, None)) == []:
                line += 1
        except csv.Error as error:
            if "limit" in str(error):
                raise limits.too_long_for_one_user(f"{file.name}, line {line}") from None
            problem = f"{file.name}, line {line}: a quote is unpaired or the file is cut short."
            cure = "If double quotes are just text in this file, pass {}."
            raise InputError(problem, cure, ("quoted", False)) from None
        finally:
            csv.field_size_limit(usual)
        if cells is None:
            return
        if line > 1 or not cells[0].startswith("sep="):  # a hint for spreadsheets
            yield line, cells


def _check_no_rows_swallowed(table: Table, separator: str, quoted: list[bytes]) -> None:
    """Two stray quotes in an unquoted file make one cell of all the rows between them."""
    is_quoted = any(separator.encode() in text and b"\n" not in text for text in quoted)

    def is_like_a_row(line: str) -> bool:
        cells = line.split(separator)
        n_tight = sum(not cell.startswith(" ") for cell in cells[1:])
        if is_quoted and separator != "\t":  # where quotes protect commas, "INFP, so" is prose
            return grid.is_typed(cells) and n_tight > 0
        return grid.is_typed(cells) or n_tight >= max(len(table.columns) - 1, 1)

    has_lines = [column.where(pc.match_substring, "\n") for column in table.columns]
    for row in np.flatnonzero(np.any(has_lines, axis=0)).tolist():
        joined = separator.join(column.start_of(row) for column in table.columns)
        lines = list(filter(None, re.split(r"\r?\n", joined)))[: grid.HEADER_ROWS]
        if len(lines) > 1 and all(map(is_like_a_row, lines)):
            problem = "a quote spans what look like other users' rows."
            cure = "Pass {} if they are, or {} if they are one user's text."
            table.refuse(row, problem, cure, ("quoted", False), ("quoted", True))
