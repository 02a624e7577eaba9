"""Read the formats whose cells may be numbers, lists or objects: JSON, Parquet and frames."""

import io
import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow import json as arrow_json
lazy from pyarrow import parquet

from mbtikit._core import limits
from mbtikit._core.ragged import bytes_of, from_bytes, offsets_of, text
from mbtikit._core.users import POST_GLUE, is_frame, is_sequence
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.table import Column, Table, gather, in_batches, text_array

_FORMS = "Give one object a line, or one array of objects, as pandas' orient='records' does."
_ROWS_PER_PARQUET_BATCH, _ROWS_PER_STEP = 8192, 64
_LONGEST_UNIFORM_LINE = 2**20  # Arrow's block
_JSON_BYTES_PER_STEP = 2**24
_UNREADABLE = (KeyError, OverflowError, ValueError)  # KeyError is an unknown time zone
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
    about = parquet.read_metadata(content := pa.BufferReader(file.read()))
    places = product(range(about.num_row_groups), range(about.num_columns))
    parts = [about.row_group(group).column(column) for group, column in places]
    widths = cycle(limits.BYTES_PER_VALUE + max(column.length, 0) for column in about.schema)
    pairs = zip(parts, widths, strict=False)
    file.check_size(sum(x.total_uncompressed_size + width * x.num_values for x, width in pairs))
    # One stored string can fill any number of cells, so they are measured while still encoded.
    # Delta encodings and extension types cannot be, and are first read in small steps.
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
    for batch in reader.iter_batches(_ROWS_PER_STEP, columns=stepwise) if stepwise else []:
        file.check_size(size := size + batch.nbytes)
    groups, size = deque[pa.Table](), 0
    for group in map(reader.read_row_group, range(about.num_row_groups)):
        chunks = (chunk for column in group.columns for chunk in column.chunks)
        file.check_size(size := size + sum(map(_decoded_bytes, chunks)))
        groups.append(group)
    while groups:
        for batch in groups.popleft().to_batches(_ROWS_PER_PARQUET_BATCH):
            columns = map(_readable_cells, batch.columns)
            yield _as_texts(zip(batch.schema.names, columns, strict=True), named)


def _readable_cells(column: pa.Array) -> pa.Array | list[Any]:
    """What Python cannot hold, such as the year 10000, is not text: only a used cell is refused."""
    with suppress(*_UNREADABLE):
        return _cells(column)
    return list(map(_readable, column))


def _readable(cell: pa.Scalar) -> Any:
    with suppress(*_UNREADABLE):
        return cell.as_py()
    if isinstance(cell, pa.StructScalar):
        return {name: _readable(cell[place]) for place, name in enumerate(cell)}
    return _ABSENT


def _leaves(kind: pa.DataType) -> list[pa.DataType]:
    """Return the type of each column that Parquet stores for a type."""
    kind = getattr(kind, "storage_type", kind)
    return [leaf for i in range(kind.num_fields) for leaf in _leaves(kind.field(i).type)] or [kind]


def _cells(column: pa.Array) -> pa.Array | list[Any]:
    """Return strings, integers and lists of them as `as_text` would, and others as objects."""
    is_list = type(column) in (pa.ListArray, pa.LargeListArray)  # a map is a subclass
    items = column.flatten() if is_list else column
    items = items.dictionary_decode() if isinstance(items, pa.DictionaryArray) else items
    if items.type not in (pa.string(), pa.large_string()) and not pa.types.is_integer(items.type):
        return column.to_pylist()
    items.validate(full=True)
    items = items.cast(pa.large_string()).fill_null("")
    if not is_list:
        return items
    utf8, offsets = bytes_of(pc.binary_join_element_wise(text(""), items, text(POST_GLUE)))
    sizes = pc.list_value_length(column).fill_null(0).to_numpy()
    return from_bytes(utf8, offsets[offsets_of(sizes)])


def _decoded_bytes(cells: pa.Array) -> int:
    if isinstance(cells, pa.DictionaryArray):
        with suppress(pa.ArrowNotImplementedError):  # a dictionary of numbers
            return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if isinstance(cells, pa.StructArray):
        return sum(map(_decoded_bytes, cells.flatten()))
    return _decoded_bytes(cells.values) if cells.type.num_fields else cells.nbytes


def _uniform_lines(content: bytes, named: Sequence[str]) -> list[pa.Table] | None:
    """Let Arrow read the usual file, whose lines all hold the same texts, lists and integers.

    It is several times as fast, but keeps neither a number's spelling nor a fault's line.
    """
    kinds = {str: pa.large_string(), list: pa.list_(pa.large_string()), int: pa.int64()}
    with suppress(pa.ArrowException, AttributeError, KeyError, RecursionError, ValueError):
        if not (first := json.loads(io.BytesIO(content).readline(_LONGEST_UNIFORM_LINE))):
            return None
        schema = pa.schema({name: kinds[type(value)] for name, value in first.items()})
        parsing = arrow_json.ParseOptions(schema, unexpected_field_behavior="error")
        stream, batches = io.BytesIO(content), []
        while lines := stream.read(_JSON_BYTES_PER_STEP) + stream.readline(_LONGEST_UNIFORM_LINE):
            utf8 = np.frombuffer(lines, np.uint8)
            openings = np.append(utf8[0], utf8[1:][utf8[:-1] == ord("\n")])
            # Arrow skips blank lines, and would fill in every field on every line, however short.
            fewest_bytes = len(first) * len(openings) * len('"":0')
            if (openings != ord("{")).any() or fewest_bytes > len(lines):
                return None
            table = arrow_json.read_json(pa.BufferReader(lines), parse_options=parsing)
            if len(table) != len(openings) or any(column.null_count for column in table.columns):
                return None
            for batch in table.to_batches():
                batches += [_as_texts(zip(first, map(_cells, batch.columns), strict=True), named)]
        return batches
    return None


def read_json(file: File, content: bytes, named: Sequence[str], *, is_array: bool) -> Table:
    """Read an object a line, or one array of objects. Numbers stay as they were written."""
    if not is_array and (batches := _uniform_lines(content, named)):
        cells = gather(file, batches)
        return _table(file.name, cells, "line", range(1, len(cells) + 1))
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

    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    pieces = enumerate(iter(lambda: stream.readline(longest), ""), 1)
    lines = ((number, parse(line, number)) for number, line in pieces if not line.isspace())
    records = enumerate(parse(content.decode(), 1), 1) if is_array else lines
    return _table(file.name, gather(file, map(batch_of, in_batches(records))), unit, numbers)
