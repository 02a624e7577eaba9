"""Read CSV and its kin: with pyarrow if it is regular, else with the strict and slow csv module."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mbtikit._core import limits
from mbtikit._core.input_error import InputError
from mbtikit._core.mbti import TRAITS
from mbtikit._core.ragged import text
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.grid import HEADER_ROWS, Row, find_header, from_grid
from mbtikit.datasets._reading.names import type_in
from mbtikit.datasets._reading.options import Options
from mbtikit.datasets._reading.table import Table, gather

if TYPE_CHECKING:
    from _csv import Reader

_SPREADSHEET_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n')
_HEAD_BYTES = _BYTES_PER_SCAN = 2**18
_BLOCK_SIZES = (2**22, 2**28)  # small blocks are faster, but a row must fit in one
# So many quotes, each in its proper place, were put there by a program.
_MANY_QUOTES = 1000


def find_separator(head: str, options: Options) -> tuple[str, bool]:
    """Return what stands between cells, and whether the text is surely a table."""
    hint = _SPREADSHEET_HINT.match(head)
    grids = {
        mark: list(islice(filter(None, _reader(head.encode(), mark, options)), HEADER_ROWS))
        for mark in options.separator or (hint[1] if hint else ",\t;|")
    }
    headers = {mark: find_header(rows, options.named) for mark, rows in grids.items()}
    separator = max(headers, key=lambda mark: headers[mark][1])
    rows, (header, n_known) = grids[separator], headers[separator]
    is_headed = header is not None and n_known + (separator == "\t" and len(rows[header]) > 1) > 1
    rows = [row for row in rows if "".join(row).strip()]
    n_typed = sum(len(row) > 1 and any(map(type_in, row)) for row in rows)
    return separator, is_headed or n_typed > max(len(rows) / 2, 1)


def read_delimited(file: File, content: bytes, separator: str, options: Options) -> Table:
    held = [content]

    def rows() -> Iterator[Row]:
        return _rows(file, held[0] if held else file.utf8(options.encoding), separator, options)

    def parse(line: int, width: int) -> list[pa.ChunkedArray] | None:
        for size in _BLOCK_SIZES if separator.isascii() else ():
            with suppress(pa.ArrowInvalid):
                blocks = _blocks(held[0], line, width, size, separator, options)
                columns = gather(file, blocks).columns
                return None if options.quoted and quotes.result() is None else columns
        return None

    start = content[: start_of_text(content) + _HEAD_BYTES]
    n_rows = 2 * HEADER_ROWS + (options.header if isinstance(options.header, int) else 0)
    head = list(islice(_rows(file, start, separator, options, strict=False), n_rows))
    with ThreadPoolExecutor(1) as pool:
        quotes = pool.submit(_count_proper_quotes, content, separator)
        table = from_grid(file, head, rows, options, separator, parse)
    held.clear()  # the table outlives the content
    if options.quoted == "auto" and (quotes.result() or 0) < _MANY_QUOTES and b'"' in content:
        _check_no_rows_swallowed(table, separator)
    return table


def start_of_text(content: bytes) -> int:
    return first.start() if (first := re.search(rb"[^\r\n]", content)) else 0


def _blocks(
    content: bytes, line: int, width: int, size: int, mark: str, options: Options
) -> Iterator[pa.Table]:
    lines = io.TextIOWrapper(io.BytesIO(content), "latin-1", newline="")
    body = pa.py_buffer(content)[sum(map(len, islice(lines, line - 1))) :]
    types = dict.fromkeys(map(str, range(width)), pa.large_string())
    blocks = pyarrow.csv.open_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=size, column_names=list(types)),
        pyarrow.csv.ParseOptions(
            delimiter=mark, quote_char='"' if options.quoted else False, newlines_in_values=True
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types),
    )
    return map(pa.table, blocks)


def _count_proper_quotes(content: bytes, separator: str) -> int | None:
    """Return None unless each quote opens a cell, closes one or is doubled: pyarrow never asks."""
    data, count, is_edge = np.frombuffer(content, np.uint8), 0, np.zeros(256, bool)
    is_edge[list(f'"\r\n{separator}'.encode())] = True
    for start in range(0, len(data), _BYTES_PER_SCAN):
        quotes = start + np.flatnonzero(data[start : start + _BYTES_PER_SCAN] == ord('"'))
        outside = np.concatenate([quotes[count % 2 :: 2] - 1, quotes[1 - count % 2 :: 2] + 1])
        if not is_edge[data.take(outside, mode="clip")].all():
            return None
        count += len(quotes)
    return None if count % 2 else count


def _reader(content: bytes, mark: str, options: Options, strict: bool = False) -> Reader:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", "ignore")  # a head may end in mid-letter
    quote = '"' if options.quoted else None
    return csv.reader(lines, delimiter=mark, quotechar=quote, skipinitialspace=True, strict=strict)


def _rows(
    file: File, content: bytes, separator: str, options: Options, strict: bool = True
) -> Iterator[Row]:
    file.check_size(limits.BYTES_PER_VALUE * content.count(separator.encode()))
    reader = _reader(content, separator, options, strict)
    while True:
        usual = csv.field_size_limit(limits.MOST_CHARACTERS_PER_USER)  # the whole process's
        line = reader.line_num + 1
        try:
            while (cells := next(reader, None)) == []:
                line += 1
        except csv.Error as error:
            place = f"{file.name}, line {line}:"
            if "limit" in str(error):
                most = f"{limits.MOST_CHARACTERS_PER_USER:,} characters"
                raise ValueError(f"{place} a cell passes the limit for one user, {most}.") from None
            problem = f"{place} a double quote is unpaired or the file is cut short."
            cure = "If quotes are just text in this file, pass {}."
            raise InputError(problem, cure, ("quoted", False)) from None
        finally:
            csv.field_size_limit(usual)
        if cells is None:
            return
        if line > 1 or not cells[0].startswith("sep="):
            yield line, cells


def _check_no_rows_swallowed(table: Table, separator: str) -> None:
    """Two stray quotes in an unquoted file make one cell of all the rows between them."""
    mark, code = rf"\x{{{ord(separator):x}}}", "".join(f"[{t}]" for t in TRAITS) + "(?:-[AT])?"
    columns, cell = range(len(table.columns)), rf"[^{mark}\n]"
    n_marks, matches = min(max(len(columns) - 1, 1), 20), pc.match_substring_regex
    if separator == "\t":
        row = rf"\S(?:{cell}*\t){{{n_marks}}}.*"
    else:
        # In a file whose quotes protect separators elsewhere, "INFP, so" is only prose.
        is_quoted = any(table.where(c, matches, rf"^.*{mark}.*$").any() for c in columns)
        rest = r"(?:[^ \n].*)?" if is_quoted else ".*"
        row = rf"(?:.*\S{mark})?{code}{mark}{rest}|.*\S{mark}{code}\r?"
        row += "" if is_quoted else rf"|{cell}+(?:{mark}[^ {mark}\n]{cell}*){{{n_marks}}}"
    pattern = rf"(?i)^(?:{row})(?:\n[\r\n]*(?:{row}))+$"
    swallows = [
        matches(pc.binary_join_element_wise(*batch.columns, text(separator)), pattern)
        for batch in pa.table(table.columns, names=list(map(str, columns))).to_batches()
    ]
    table.refuse_any(
        pa.chunked_array(swallows).to_numpy()[table.rows],
        "a quote spans what look like other users' rows.",
        "Pass {} if they are, or {} if they are one user's text.",
        *[("quoted", False), ("quoted", True)],
    )
