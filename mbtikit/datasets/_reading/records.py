"""Read the formats whose cells may be numbers, lists or objects: JSON, Parquet and frames."""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import batched, cycle, product
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow import parquet

from mbtikit._core import limits
from mbtikit._core.ragged import bytes_of, from_bytes, offsets_of, text
from mbtikit._core.users import POST_GLUE, is_frame, is_sequence
from mbtikit.datasets._reading.files import File, is_utf8
from mbtikit.datasets._reading.table import ROWS_PER_BATCH, Column, Table, gather, text_array

_FORMS = "Give one object a line, or one array of objects, as pandas' orient='records' does."
_ROWS_PER_PARQUET_BATCH, _ROWS_PER_MEASUREMENT = 8192, 64
# What a date out of range, or in an unknown time zone, raises as it becomes a Python object.
_UNREADABLE = (KeyError, NotImplementedError, OverflowError, ValueError)
# Stands for a missing field or an unreadable cell. Like any object, it is refused if it is used.
_NOT_TEXT: Mapping[str, object] = {}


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


def _as_texts(columns: list[tuple[str, pa.Array | list[Any]]], named: Sequence[str]) -> pa.Table:
    """Convert the columns, and add the fields inside objects that the caller `named`."""
    by_name = dict(columns)
    for name in dict.fromkeys(named):
        outer, *fields = name.split(".")
        if name not in by_name and (cells := by_name.get(outer)):
            for field in fields:
                cells = [c.get(field, _NOT_TEXT) if isinstance(c, Mapping) else None for c in cells]
            columns.append((name, cells))
    arrays = [x if isinstance(x, pa.Array) else text_array([*map(as_text, x)]) for _, x in columns]
    return pa.table(arrays, names=text_array([name for name, _ in columns]).to_pylist())


def _table(source: str, cells: pa.Table, unit: str, numbers: Sequence[int]) -> Table:
    columns = list(map(Column, cells.column_names, cells.columns))
    return Table(source, columns, lambda row: f"{unit} {numbers[row]}")


def _objects(column: Any) -> list[Any]:
    """Return the cells of a pandas, polars or Arrow column as Python objects."""
    with suppress(*_UNREADABLE):
        if isinstance(column, pd.Series):
            return column.to_numpy(object, na_value=None).tolist()
        if isinstance(column, pa.Array):
            return column.to_pylist()
        if not re.search("Date|Duration", str(column.dtype)):  # out of range, these panic polars
            return column.to_list()
    return list(map(_object, pa.chunked_array(column)))


def _object(cell: pa.Scalar) -> Any:
    """Return `_NOT_TEXT` for what Python cannot hold, such as the year 10000."""
    with suppress(*_UNREADABLE):
        return cell.as_py()
    if isinstance(cell, pa.StructScalar):
        return {name: _object(cell[place]) for place, name in enumerate(cell)}
    return _NOT_TEXT


def read_frame(frame: Any, named: Sequence[str]) -> Table:
    if hasattr(frame, "iloc"):
        if any(name is not None and name not in frame for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [(str(name), _objects(column)) for name, column in frame.items()]
    else:
        columns = [(name, _objects(frame[name])) for name in frame.columns]
    return _table("The frame", _as_texts(columns, named), "row", range(len(frame)))


def read_parquet(file: File, named: Sequence[str]) -> Table:
    try:
        cells = gather(file, _parquet_batches(file, named))
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{file.name} is not a sound Parquet file: {error}") from None
    return _table(file.name, cells, "row", range(1, len(cells) + 1))


def _parquet_batches(file: File, named: Sequence[str]) -> Iterator[pa.Table]:
    about = parquet.read_metadata(content := pa.BufferReader(file.read()))
    places = product(range(about.num_row_groups), range(about.num_columns))
    parts = [about.row_group(group).column(column) for group, column in places]
    widths = cycle(limits.BYTES_PER_VALUE + max(column.length, 0) for column in about.schema)
    pairs = zip(parts, widths, strict=False)
    file.check_size(sum(x.total_uncompressed_size + width * x.num_values for x, width in pairs))
    # One stored string can fill any number of cells, so strings are read as dictionaries and
    # measured before they are decoded. Delta encodings and extension types cannot be read that
    # way, so they are measured first, a few rows at a time.
    deltas = {part.path_in_schema for part in parts if "BYTE_ARRAY" in "".join(part.encodings)}
    encoded = list({part.path_in_schema for part in parts} - deltas)
    reader = parquet.ParquetFile(content, read_dictionary=encoded, page_checksum_verification=True)
    stepwise = [
        column.path
        for column, kind in zip(about.schema, _leaves(pa.struct(reader.schema_arrow)), strict=True)
        if column.physical_type == "BYTE_ARRAY"
        and (column.path in deltas or not pa.types.is_dictionary(kind))
    ]
    size = 0
    for batch in reader.iter_batches(_ROWS_PER_MEASUREMENT, columns=stepwise) if stepwise else []:
        file.check_size(size := size + batch.nbytes)
    size = 0
    for group in map(reader.read_row_group, range(about.num_row_groups)):
        chunks = (chunk for column in group.columns for chunk in column.chunks)
        file.check_size(size := size + sum(map(_decoded_bytes, chunks)))
        for batch in group.to_batches(_ROWS_PER_PARQUET_BATCH):
            columns = zip(batch.schema.names, map(_parquet_cells, batch.columns), strict=True)
            yield _as_texts(list(columns), named)


def _parquet_cells(column: pa.Array) -> pa.Array | list[Any]:
    """Do `as_text` in Arrow for strings, integers and lists of them: it is 3 to 7 times as fast."""
    is_list = type(column) in (pa.ListArray, pa.LargeListArray)  # a map is a subclass
    items = column.flatten() if is_list else column
    items = items.dictionary_decode() if isinstance(items, pa.DictionaryArray) else items
    if items.type not in (pa.string(), pa.large_string()) and not pa.types.is_integer(items.type):
        return _objects(column)
    if not is_utf8(items := items.cast(pa.large_string()).fill_null("")):
        return _objects(column)
    if not is_list:
        return items
    utf8, offsets = bytes_of(pc.binary_join_element_wise(text(""), items, text(POST_GLUE)))
    sizes = pc.list_value_length(column).fill_null(0).to_numpy()
    return from_bytes(utf8, offsets[offsets_of(sizes)])


def _leaves(kind: pa.DataType) -> list[pa.DataType]:
    """Return the type of each column that Parquet stores for a type."""
    kind = getattr(kind, "storage_type", kind)
    return [leaf for i in range(kind.num_fields) for leaf in _leaves(kind.field(i).type)] or [kind]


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
        if len(piece) > 2**20:  # each value will become a Python object
            file.check_size(limits.BYTES_PER_VALUE * piece.count(","))
        try:
            return decode(piece.removeprefix("\ufeff").rstrip())
        except (json.JSONDecodeError, RecursionError) as error:
            place = f"{file.name}, line {line + getattr(error, 'lineno', 1) - 1}"
            cause = getattr(error, "msg", "nested too deeply")
            raise ValueError(f"{place}: not valid JSON ({cause}). {_FORMS}") from None

    def batch_of(batch: Sequence[tuple[int, Any]]) -> pa.Table:
        for number, record in batch:
            if not isinstance(record, dict) or not record:
                raise ValueError(f"{file.name}, {unit} {number} is not a user. {_FORMS}")
            numbers.append(number)
        names = dict.fromkeys(name for _, record in batch for name in record)
        file.check_size(limits.BYTES_PER_VALUE * len(names) * len(batch))
        return _as_texts([(n, [r.get(n, _NOT_TEXT) for _, r in batch]) for n in names], named)

    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    pieces = enumerate(iter(lambda: stream.readline(longest), ""), 1)
    lines = ((number, parse(line, number)) for number, line in pieces if not line.isspace())
    records = enumerate(parse(content.decode(), 1), 1) if is_array else lines
    batches = map(batch_of, batched(records, ROWS_PER_BATCH, strict=False))
    return _table(file.name, gather(file, batches), unit, numbers)
