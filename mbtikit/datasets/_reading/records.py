"""Read the formats whose cells may be numbers, lists or objects: JSON, Parquet and frames."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core import limits
from mbtikit._core.ragged import join, offsets_of
from mbtikit._core.users import POST_GLUE, is_frame, is_sequence
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.table import Column, Table, gather, in_batches, text_array

_FORMS = "Give one object a line, or one array of objects, as pandas' orient='records' does."
_ABSENT: Mapping[str, object] = {}  # a field that a record lacks is no more text than an object is


def as_text(cell: Any, *, in_list: bool = False) -> str | None:
    """Return a cell as it would be typed, and a missing value as empty; None if it is not text."""
    if isinstance(cell, str) or cell is None:
        return cell or ""
    if isinstance(cell, list) or is_sequence(cell):
        items: list[Any] = [x if type(x) is str else as_text(x, in_list=True) for x in cell]
        return None if in_list or None in items else POST_GLUE.join(["", *items])
    if isinstance(cell, Mapping | bytes) or is_frame(cell):
        return None
    if pd.isna(cell) is True:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _texts(cells: pa.Array | list[Any]) -> pa.Array:
    if isinstance(cells, pa.Array):
        return cells
    return text_array([cell if type(cell) is str else as_text(cell) for cell in cells])


def _as_texts(
    columns: Iterable[tuple[str, pa.Array | list[Any]]], named: Sequence[str]
) -> pa.Table:
    """Convert the columns, and add the fields inside objects that the caller `named`."""
    by_name = dict(columns := list(columns))
    for name in dict.fromkeys(named):
        outer, *fields = name.split(".")
        if name not in by_name and (cells := by_name.get(outer)):
            for field in fields:
                cells = [c.get(field, _ABSENT) if isinstance(c, Mapping) else None for c in cells]
            columns.append((name, cells))
    arrays = [_texts(cells) for _, cells in columns]
    return pa.table(arrays, names=text_array([name for name, _ in columns]).to_pylist())


def _table(source: str, cells: pa.Table, unit: str, numbers: Sequence[int]) -> Table:
    columns = list(map(Column, cells.column_names, cells.columns))
    return Table(source, columns, lambda row: f"{unit} {numbers[row]}")


def read_frame(frame: Any, named: Sequence[str]) -> Table:
    if hasattr(frame, "iloc"):
        if any(name is not None and name not in frame for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [(str(n), x.to_numpy(object, na_value=None).tolist()) for n, x in frame.items()]
    else:
        columns = [(name, frame[name].to_list()) for name in frame.columns]
    return _table("The frame", _as_texts(columns, named), "row", range(len(frame)))


def read_parquet(file: File, named: Sequence[str]) -> Table:
    try:
        cells = gather(file, _parquet_batches(file, named))
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{file.name} is not a sound Parquet file: {error}") from None
    return _table(file.name, cells, "row", range(1, len(cells) + 1))


def _parquet_batches(file: File, named: Sequence[str]) -> Iterator[pa.Table]:
    from pyarrow import parquet

    about = parquet.read_metadata(content := pa.BufferReader(file.read()))
    groups = map(about.row_group, range(about.num_row_groups))
    parts = [group.column(i) for group in groups for i in range(about.num_columns)]
    sizes = (x.total_uncompressed_size + limits.BYTES_PER_VALUE * x.num_values for x in parts)
    file.check_size(sum(sizes))
    # One stored string can fill any number of cells, so they are measured while still encoded.
    # Delta encodings cannot be, and are read in small steps.
    deltas = {part.path_in_schema for part in parts if "BYTE_ARRAY" in "".join(part.encodings)}
    encoded = list({part.path_in_schema for part in parts} - deltas)
    size, step = 0, 64 if deltas else 8192
    for batch in parquet.ParquetFile(content, read_dictionary=encoded).iter_batches(step):
        file.check_size(size := size + sum(map(_decoded_bytes, batch.columns)))
    for batch in parquet.ParquetFile(content).iter_batches(step):
        yield _as_texts(zip(batch.schema.names, map(_cells, batch.columns), strict=True), named)


def _cells(column: pa.Array) -> pa.Array | list[Any]:
    """Return strings, and lists of them, as `as_text` would; other cells as Python's objects."""
    is_list = isinstance(column, pa.ListArray | pa.LargeListArray)
    items = column.flatten() if is_list else column
    if items.type not in (pa.string(), pa.large_string()) or items.null_count or column.null_count:
        return column.to_pylist()
    items.validate(full=True)
    if not is_list:
        return items.cast(pa.large_string())
    sizes = pc.list_value_length(column).to_numpy()
    joined = join(items.cast(pa.large_string()), offsets_of(sizes), POST_GLUE)
    lead = text_array(["", POST_GLUE]).take(np.minimum(sizes, 1))
    return pc.binary_join_element_wise(lead, joined, pa.scalar("", pa.large_string()))


def _decoded_bytes(cells: pa.Array) -> int:
    if isinstance(cells, pa.DictionaryArray):
        with suppress(pa.ArrowNotImplementedError):  # a dictionary of numbers
            return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if isinstance(cells, pa.StructArray):
        return sum(map(_decoded_bytes, cells.flatten()))
    return _decoded_bytes(cells.values) if cells.type.num_fields else cells.nbytes


def read_json(file: File, content: bytes, named: Sequence[str], *, is_array: bool) -> Table:
    """Read an object a line, or one array of objects. Numbers stay as they were written."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode
    numbers, unit = list[int](), "item" if is_array else "line"
    longest = limits.MOST_CHARACTERS_PER_USER + 2**20  # with room for the other fields

    def parse(piece: str, line: int) -> Any:
        if len(piece) == longest and not is_array:
            raise limits.too_long_for_one_user(f"{file.name}, line {line}")
        if len(piece) > 2**20:  # each value becomes an object of Python's
            file.check_size(limits.BYTES_PER_VALUE * piece.count(","))
        try:
            return decode(piece.removeprefix("\ufeff").rstrip())
        except (json.JSONDecodeError, RecursionError) as error:
            place = f"{file.name}, line {line + getattr(error, 'lineno', 1) - 1}"
            cause = getattr(error, "msg", "nested too deeply")
            raise ValueError(f"{place}: not valid JSON ({cause}). {_FORMS}") from None

    def batch_of(batch: list[tuple[int, Any]]) -> pa.Table:
        for number, record in batch:
            if not isinstance(record, dict) or not record:
                raise ValueError(f"{file.name}, {unit} {number} is not a user. {_FORMS}")
            numbers.append(number)
        names = dict.fromkeys(name for _, record in batch for name in record)
        file.check_size(limits.BYTES_PER_VALUE * len(names) * len(batch))
        return _as_texts([(n, [r.get(n, _ABSENT) for _, r in batch]) for n in names], named)

    text = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    pieces = enumerate(iter(lambda: text.readline(longest), ""), 1)
    lines = ((number, parse(line, number)) for number, line in pieces if not line.isspace())
    records = enumerate(parse(content.decode(), 1), 1) if is_array else lines
    return _table(file.name, gather(file, map(batch_of, in_batches(records))), unit, numbers)
