"""Read the formats whose cells may be numbers, lists or objects: JSON, Parquet and frames."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core import limits
from mbtikit._core.users import POST_GLUE, is_frame, is_sequence
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.table import Table, gather, in_batches, text_array

_FORMS = "Give one object a line, or one array of objects, as pandas' orient='records' does."
# A field that a record lacks is no more text than an object is.
_ABSENT: Mapping[str, object] = {}


def as_text(cell: object, *, in_list: bool = False) -> str | None:
    """Return a cell as it would be typed, and a missing value as empty; None if it is not text."""
    if isinstance(cell, str) or cell is None:
        return cell or ""
    if isinstance(cell, list) or is_sequence(cell):
        items = [item if type(item) is str else as_text(item, in_list=True) for item in cell]  # type: ignore[attr-defined]
        return None if in_list or None in items else POST_GLUE.join(["", *items])  # type: ignore[list-item]
    if isinstance(cell, Mapping | bytes) or is_frame(cell):
        return None
    if pd.isna(cell) is True:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _as_texts(columns: Sequence[tuple[str, Sequence[object]]], named: Sequence[str]) -> pa.Table:
    """Convert the columns, and add the fields inside objects that the caller `named`."""
    by_name, columns = dict(columns), list(columns)
    for name in dict.fromkeys(named):
        outer, *fields = name.split(".")
        if name not in by_name and (cells := by_name.get(outer)):
            for field in fields:
                cells = [c.get(field, _ABSENT) if isinstance(c, Mapping) else None for c in cells]
            columns.append((name, cells))
    arrays = [text_array([c if type(c) is str else as_text(c) for c in x]) for _, x in columns]
    return pa.table(arrays, names=text_array([name for name, _ in columns]).to_pylist())


def _table(source: str, cells: pa.Table, unit: str, numbers: Sequence[int]) -> Table:
    place = lambda row: f"{unit} {numbers[row]}"  # noqa: E731
    return Table(source, cells.column_names, cells.columns, np.arange(len(cells)), place)


def read_frame(frame: Any, named: Sequence[str]) -> Table:
    if not len(frame):
        raise ValueError("The frame has no users.")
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
    n_values = sum(part.num_values for part in parts)
    file.check_size(
        sum(part.total_uncompressed_size for part in parts) + limits.BYTES_PER_VALUE * n_values
    )
    # One stored string can fill any number of cells, so they are measured while still encoded.
    # Delta encodings cannot be, and are read in small steps.
    deltas = {part.path_in_schema for part in parts if "BYTE_ARRAY" in "".join(part.encodings)}
    encoded = list({part.path_in_schema for part in parts} - deltas)
    size, reader = 0, parquet.ParquetFile(content, read_dictionary=encoded, pre_buffer=False)
    for batch in reader.iter_batches(64 if deltas else 8192, use_threads=False):
        file.check_size(size := size + sum(map(_decoded_bytes, batch.columns)))
        columns = zip(batch.schema.names, map(_decoded, batch.columns), strict=True)
        yield _as_texts(list(columns), named)


def _decoded_bytes(cells: pa.Array) -> int:
    if isinstance(cells, pa.DictionaryArray):
        with suppress(pa.ArrowNotImplementedError):  # a dictionary of numbers
            return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if isinstance(cells, pa.StructArray):
        return sum(map(_decoded_bytes, cells.flatten()))
    return _decoded_bytes(cells.values) if cells.type.num_fields else cells.nbytes


def _decoded(cells: pa.Array) -> list[object]:
    if isinstance(cells, pa.ListArray | pa.LargeListArray):
        if isinstance(cells.values, pa.DictionaryArray):
            values = cells.values.dictionary_decode()
            cells = type(cells).from_arrays(cells.offsets, values)
    elif isinstance(cells, pa.DictionaryArray):
        cells = cells.dictionary_decode()
    return cells.to_pylist()


def read_json(file: File, content: bytes, named: Sequence[str], *, is_array: bool) -> Table:
    """Read an object a line, or one array of objects. Numbers stay as they were written."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode
    numbers, unit = list[int](), "item" if is_array else "line"

    text = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    longest = limits.MOST_CHARACTERS_PER_USER + 2**20  # with room for the other fields

    def parse(piece: str, line: int) -> Any:
        if len(piece) == longest and not is_array:
            most = f"{limits.MOST_CHARACTERS_PER_USER:,} characters"
            raise ValueError(f"{file.name}, line {line} passes the limit for one user, {most}.")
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
        return _as_texts([(n, [r.get(n, _ABSENT) for _, r in batch]) for n in names], named)

    pieces = enumerate(iter(lambda: text.readline(longest), ""), 1)
    lines = ((number, parse(line, number)) for number, line in pieces if not line.isspace())
    records = enumerate(parse(content.decode(), 1), 1) if is_array else lines
    return _table(file.name, gather(file, map(batch_of, in_batches(records))), unit, numbers)
