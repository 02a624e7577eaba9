"""Files to bytes, and bytes to text."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any

import charset_normalizer

from mbtikit._core.limits import check_unpacked_size, most_unpacked_bytes

_STREAMS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# With ASCII ruled in or out, the library stops as soon as UTF-8 fits.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
_DAMAGE = (EOFError, OSError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def unpack_file(path: Path) -> tuple[bytes, str]:
    """Return a file's content, decompressed, and the suffix that names its format."""
    size, suffix = path.stat().st_size, path.suffix.lower()
    check_unpacked_size(path, size, size)
    if suffix != ".zip" and suffix not in _STREAMS:
        return path.read_bytes(), suffix
    try:
        if suffix in _STREAMS:
            with _STREAMS[suffix](path) as file:
                return _read(file, path, size), Path(path.stem).suffix.lower()
        with zipfile.ZipFile(path) as archive, archive.open(name := _member(archive, path)) as file:
            return _read(file, path, size), name.filename[name.filename.rfind(".") :].lower()
    except _DAMAGE as error:
        raise ValueError(f"{path} cannot be unpacked: {error}. Fetch it again.") from None


def _read(file: IO[bytes], path: Path, size: int) -> bytes:
    content = file.read(most_unpacked_bytes(size) + 1)
    check_unpacked_size(path, len(content), size)
    return content


def _member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    # Archives made on macOS hold a hidden "._name" beside each file.
    files = [
        f for f in archive.infolist() if not f.is_dir() and PurePosixPath(f.filename).name[0] != "."
    ]
    tables = [file for file in files if file.filename.lower().endswith(_TABLES)] or files
    if len(tables) != 1:
        names = [file.filename for file in tables]
        raise ValueError(f"{path} must hold one table, but holds {names}. Unzip it and pass one.")
    return tables[0]


def open_text(content: bytes, source: object, encoding: str | None = None) -> IO[str]:
    """Return the content as text without a byte-order mark, every line ending in a line feed."""
    if encoding is None:
        # Posts are untidy and may mention a charset; neither says anything about the file.
        matches = charset_normalizer.from_bytes(
            content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
        )
        if not matches:
            raise ValueError(f"{source} is not UTF-8, UTF-16 or Windows-1252 text. Pass encoding=.")
        # The library's own ranking can prefer a garbled reading of valid UTF-8.
        encoding = min((match.encoding for match in matches), key=_ENCODINGS.index)
    else:
        try:
            content.decode(encoding)
        except UnicodeDecodeError as error:
            line = content[: error.start].decode(encoding).count("\n") + 1
            raise ValueError(f"{source}, line {line} is not in encoding={encoding!r}.") from None
    text = io.TextIOWrapper(io.BytesIO(content), encoding)
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text
