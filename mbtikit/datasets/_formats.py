"""Parse each file format, with its library, into a `Table`."""

from __future__ import annotations

import io
import json
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from mbtikit._core.limits import check_unpacked_size
from mbtikit._core.users import is_frame
from mbtikit.datasets._decoding import open_text, unpack_file
from mbtikit.datasets._delimited import read_delimited
from mbtikit.datasets._table import (
    ABSENT,
    HEADER_ROWS,
    Options,
    Table,
)
from mbtikit.datasets._workbook import read_workbook

_FORMS = "Give one object a line, or one array of objects, as pandas' orient='records' does."


def read_table(source: Any, options: Options) -> Table:
    if is_frame(source):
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
        return read_workbook(str(path), content, options)
    text = open_text(content, path, options.encoding)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _from_json(str(path), text)
    return read_delimited(str(path), text, options)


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


def _from_json(source: str, text: IO[str]) -> Table:
    """Read an object a line, or one array of objects. Numbers stay as they were written."""
    parse = json.JSONDecoder(parse_int=str, parse_float=str).decode
    head = "".join(islice(text, HEADER_ROWS))
    is_array = head.lstrip().startswith("[")
    lines = [head + text.read()] if is_array else chain(io.StringIO(head), text)
    records: dict[int, Any] = {}
    for number, line in enumerate(lines, 1):
        try:
            if not line.isspace():
                records[number] = parse(line)
        except (json.JSONDecodeError, RecursionError) as error:
            number = getattr(error, "lineno", 1) if is_array else number
            cause = getattr(error, "msg", "nested too deeply")
            raise ValueError(
                f"{source}, line {number}: not valid JSON ({cause}). {_FORMS}"
            ) from None
    records = dict(enumerate(records[1], 1)) if is_array else records
    unit = "item" if is_array else "line"
    if not records:
        raise ValueError(f"{source} is empty.")
    for number, record in records.items():
        if not isinstance(record, dict) or all(isinstance(v, dict) for v in record.values()):
            raise ValueError(f"{source}, {unit} {number} is not a user. {_FORMS}")
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    columns = [[record.get(name, ABSENT) for record in records.values()] for name in names]
    return Table(source, names, list(columns), list(records), unit)
