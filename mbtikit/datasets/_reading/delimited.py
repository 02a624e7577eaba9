"""Read CSV and its kin: with pyarrow if it is regular, else with the strict and slow csv module."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mbtikit._core import limits
from mbtikit._core.input_error import InputError
from mbtikit.datasets._reading import grid
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.options import Options
from mbtikit.datasets._reading.table import Column, Table, gather

_HEAD_BYTES, _BYTES_PER_SCAN, _BYTES_PER_BLOCK = 2**20, 2**19, 2**22
_MANY_QUOTES = 1000  # so many, each in its proper place, were put there by a program
_QUOTED = re.compile(rb'"[^"]*+"')


def find_separator(file: File, head: bytes, options: Options) -> tuple[str, bool]:
    """Return what stands between cells, and whether the text is surely a table."""
    signs = {}
    for mark in options.separator or ",\t;|":
        header, signs[mark] = grid.find_header(_rows(file, head, mark, options), options)
        if header and signs[mark] + (mark == "\t" and len(header[1]) > 1) > 1:
            return mark, True
    separator = max(signs, key=signs.__getitem__)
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
        return (
            f"line {next(islice(rows_of(file.utf8(options.encoding)), row + n_headers, None))[0]}"
        )

    cells = _parse_regular(file, content, start, len(names), separator, options)
    if cells is None:
        rows = rows_of(content)
        rows = _unswallowed(file, content, rows, separator) if options.quoted == "auto" else rows
        cells = grid.gather_rows(file, rows, len(names), separator)
    columns = list(map(Column, names, cells[n_headers:].columns))
    # In a lone column, "" is a user with no text.
    return Table(file.name, columns, place, is_grid=len(first) > 1)


def _parse_regular(
    file: File, content: bytes, start: int, width: int, separator: str, options: Options
) -> pa.Table | None:
    """Return None if a row is uneven or longer than a block, or if the quotes are in doubt."""
    if not separator.isascii():
        return None
    types = dict.fromkeys(map(str, range(width)), pa.large_string())
    reading = pyarrow.csv.ReadOptions(
        use_threads=False, block_size=_BYTES_PER_BLOCK, skip_rows=start - 1, column_names=[*types]
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator, quote_char='"' if options.quoted else False, newlines_in_values=True
    )
    converting = pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types)
    with ThreadPoolExecutor(1) as pool:
        are_sound = pool.submit(_are_quotes_sound, content, separator)
        try:
            blocks = pyarrow.csv.open_csv(pa.BufferReader(content), reading, parsing, converting)
            cells = gather(file, map(pa.table, blocks))
        except pa.ArrowInvalid:
            return None
    return cells if not options.quoted or are_sound.result() else None


def _are_quotes_sound(content: bytes, separator: str) -> bool:
    """pyarrow never asks whether each quote opens a cell, closes one or is doubled."""
    data, count, is_edge = np.frombuffer(content, np.uint8), 0, np.zeros(256, bool)
    is_edge[list(f'"\r\n{separator}'.encode())] = True
    for start in range(0, len(data), _BYTES_PER_SCAN):
        quotes = start + np.flatnonzero(data[start : start + _BYTES_PER_SCAN] == ord('"'))
        outside = np.concatenate([quotes[count % 2 :: 2] - 1, quotes[1 - count % 2 :: 2] + 1])
        if not is_edge[data.take(outside, mode="clip")].all():
            return False
        count += len(quotes)
    spans = (match[0] for match in _QUOTED.finditer(content))
    may_be_stray = 0 < count < _MANY_QUOTES and any(b"\n" in span for span in spans)
    return count % 2 == 0 and not may_be_stray


def _rows(
    file: File, content: bytes, separator: str, options: Options, strict: bool = False
) -> Iterator[grid.Row]:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", "ignore")  # a head may end in mid-letter
    quote = '"' if options.quoted else None
    reader = csv.reader(
        lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict
    )
    while True:
        usual = csv.field_size_limit(limits.MOST_CHARACTERS_PER_USER)  # the whole process's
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


def _unswallowed(
    file: File, content: bytes, rows: Iterator[grid.Row], separator: str
) -> Iterator[grid.Row]:
    """Two stray quotes in an unquoted file make one cell of all the rows between them."""
    spans = (match[0] for match in _QUOTED.finditer(content))
    is_quoted = any(separator.encode() in span and b"\n" not in span for span in spans)

    def is_like_a_row(line: str, width: int) -> bool:
        cells = line.split(separator)
        n_tight = sum(not cell.startswith(" ") for cell in cells[1:])
        if is_quoted and separator != "\t":  # where quotes protect commas, "INFP, so" is prose
            return grid.is_typed(cells) and n_tight > 0
        return grid.is_typed(cells) or n_tight >= max(width - 1, 1)

    for number, cells in rows:
        lines = list(filter(None, separator.join(cells).split("\n")))
        if len(lines) > 1 and all(is_like_a_row(line, len(cells)) for line in lines):
            problem = f"{file.name}, line {number}: a quote spans what look like other users' rows."
            cure = "Pass {} if they are, or {} if they are one user's text."
            raise InputError(problem, cure, ("quoted", False), ("quoted", True))
        yield number, cells
