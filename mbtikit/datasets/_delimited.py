"""Read CSV and its kin."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import IO, Any

import numpy as np

from mbtikit._core.target import TRAITS
from mbtikit.datasets._table import (
    HEADER_ROWS,
    Options,
    Table,
    find_header,
    from_grid,
)

_SEPARATORS = ",\t;|"
_SPREADSHEET_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n')


def read_delimited(source: str, text: IO[str], options: Options) -> Table:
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

    head = "".join(islice(text, 2 * HEADER_ROWS))
    if 4 * head[:100].count("\0") > len(head[:100]) and options.encoding is None:
        raise ValueError(f"{source} is not text. If it is UTF-16, pass encoding='utf-16-le'.")
    if hint := _SPREADSHEET_HINT.match(head):
        head = "\n" + head[hint.end() :]
    rows, starts, limit = [], [1], csv.field_size_limit(2**31 - 1)
    try:
        separator = options.separator or (hint[1] if hint else max(_SEPARATORS, key=likelihood))
        for row in (lines := reader(chain(io.StringIO(head), text), separator, strict=True)):
            rows.append(tuple(row))  # the garbage collector would walk lists again and again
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
    source: str, rows: Sequence[Sequence[str]], starts: list[int], separator: str
) -> None:
    """Two stray quotes in an unquoted file make one cell of all the rows between them."""
    spanning = np.flatnonzero(np.diff(starts) > 1).tolist()
    if not spanning:
        return
    mark, code = re.escape(separator), "".join(f"[{trait}]" for trait in TRAITS) + "(?:-[AT])?"
    if separator == "\t":
        like_a_row = rf"\S(?:[^\t\n]*+\t){{{max(len(rows[spanning[0]]) - 1, 1)}}}"
    else:
        # In a file whose quotes protect separators elsewhere, "INFP, so" is only prose.
        is_quoted = any(separator in cell for r in rows for cell in r if "\n" not in cell)
        space = "(?! )" if is_quoted else ""
        like_a_row = rf"(?:.{{0,80}}?\S{mark})?{code}{mark}{space}|.*\S{mark}{code}$"
    swallows = re.compile(rf"(?im)(?={like_a_row}).*+(?:\n++(?={like_a_row}).*+)++").fullmatch
    for index in spanning:
        if swallows(separator.join(rows[index])):
            raise ValueError(
                f"{source}, line {starts[index]}: a quote spans what look like other users' rows. "
                "Pass quoted=False if they are, or quoted=True if they are one user's text."
            )
