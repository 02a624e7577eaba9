"""A file's content: unpacked within the limits, and as UTF-8."""

import bz2
import codecs
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import pyarrow as pa

from mbtikit._core import limits
from mbtikit._core.files import DECOMPRESSION_ERRORS, DECOMPRESSORS
from mbtikit._core.messages import InputError
from mbtikit._core.ragged import from_bytes

_BYTES_KEPT_UNMEASURED = 2**26
# How zip, gzip, zstd, Parquet, PDF, RTF and Office's old formats begin.
_NOT_TEXT = (b"PK\3", b"\x1f\x8b", b"(\xb5/\xfd", b"PAR1\x15", b"%PDF", b"{\\rtf", b"\xd0\xcf\x11")
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
DAMAGE = (*DECOMPRESSION_ERRORS, RuntimeError, UnicodeDecodeError, zipfile.BadZipFile)
# `bz2.open` and `lzma.open` take a damaged later stream, such as pbzip2 writes, for the file's end.
_BY_STREAM: dict[str, Any] = {".bz2": bz2.BZ2Decompressor, ".xz": lzma.LZMADecompressor}
# UTF-32's mark begins like UTF-16's, so it comes first.
_MARKS = {"\ufeff".encode(e): e for e in ("utf-8", "utf-32le", "utf-32be", "utf-16le", "utf-16be")}
_USUAL_ENCODINGS = (
    "Save it as UTF-8, or pass {} (Western), 'cp1250' (Central European), 'cp1251' (Cyrillic), "
    "'cp1254' (Turkish), 'cp949' (Korean), 'gb18030' (Chinese), 'cp932' (Japanese) or 'utf-16-le'."
)


@dataclass(frozen=True)
class File:
    """`suffix` names the format. The content is not kept: it is read again to find a fault."""

    name: str
    suffix: str
    packed_bytes: int
    read: Callable[[], bytes]

    @classmethod
    def at(cls, path: Path) -> File:
        size, suffix = path.stat().st_size, path.suffix.lower()
        limits.check_unpacked_size(path, size, size)
        if not path.is_file():  # a pipe can be read only once
            return cls.holding(path.read_bytes(), str(path), suffix)
        if suffix not in (*DECOMPRESSORS, ".zip"):
            return cls(str(path), suffix, size, path.read_bytes)
        inner = _member(path) if suffix == ".zip" else path.stem
        return cls(str(path), Path(inner).suffix.lower(), size, partial(_unpacked, path, size))

    @classmethod
    def holding(cls, content: bytes, name: str, suffix: str) -> File:
        return cls(name, suffix, len(content), lambda: content)

    def check_size(self, unpacked_bytes: int) -> None:
        limits.check_unpacked_size(self.name, unpacked_bytes, self.packed_bytes)

    def utf8(self, encoding: str | None = None) -> bytes:
        """Decode as the byte-order mark says, else as `encoding`, else as UTF-8."""
        content = self.read()
        if content.startswith(_NOT_TEXT):
            cure = "Save it as .csv, .xlsx or .txt, or end its name in .zip, .gz or what it is."
            raise ValueError(f"{self.name} is not text. {cure}")
        mark = next(filter(content.startswith, _MARKS), b"")
        content, encoding = content[len(mark) :], _MARKS.get(mark, encoding or "utf-8")
        try:
            if codecs.lookup(encoding).name != "utf-8" or not _is_utf8(content):
                content = content.decode(encoding).encode()
        except UnicodeDecodeError as error:
            line = content[: error.start].decode(encoding).count("\n") + 1
        else:
            if 4 * content.count(0, 0, 100) <= len(content[:100]):  # or else it is UTF-16
                return content
            line = 1
        problem = f"{self.name}, line {line}: this is not {encoding} text."
        raise InputError(problem, _USUAL_ENCODINGS, ("encoding", "cp1252"))


def as_array(content: bytes) -> pa.Array:
    """View bytes as one string, without the copy that decoding makes, up to four times as large."""
    return from_bytes(content, np.array([0, len(content)], np.int64))


def _is_utf8(content: bytes) -> bool:
    try:
        as_array(content).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _member(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [file.filename for file in archive.infolist() if not file.is_dir()]
    except DAMAGE as error:
        raise ValueError(f"{path} cannot be unpacked: {error}. Fetch it again.") from None
    # Archives made on macOS hold a hidden "._name" beside each file.
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    if len(tables := [name for name in names if name.lower().endswith(_TABLES)] or names) != 1:
        raise ValueError(f"{path} must hold one table, but holds {tables[:9]}. Unzip it first.")
    return tables[0]


def _unpacked(path: Path, packed_bytes: int) -> bytes:
    content, size = io.BytesIO(), 0
    try:
        # A large file is measured before it is kept, so that refusing it takes little memory.
        for block in _blocks(path):
            limits.check_unpacked_size(path, size := size + len(block), packed_bytes)
            content.write(block if size <= _BYTES_KEPT_UNMEASURED else b"")
        if size > _BYTES_KEPT_UNMEASURED:
            (content := io.BytesIO(bytes(size))).writelines(_blocks(path))
    except DAMAGE as error:
        raise ValueError(f"{path} cannot be unpacked: {error}. Fetch it again.") from None
    return content.getvalue()


def _blocks(path: Path) -> Iterator[bytes]:
    if (suffix := path.suffix.lower()) not in _BY_STREAM:
        with DECOMPRESSORS.get(suffix, _open_member)(path) as stream:
            yield from iter(partial(stream.read, 2**20), b"")
        return
    with path.open("rb") as file:
        stream = _BY_STREAM[suffix]()
        for packed in iter(partial(file.read, 2**16), b""):
            while packed := packed.lstrip(b"\0") if stream.eof else packed:  # zeros are padding
                stream = _BY_STREAM[suffix]() if stream.eof else stream
                yield stream.decompress(packed, 2**20)
                while not (stream.eof or stream.needs_input):
                    yield stream.decompress(b"", 2**20)
                packed = stream.unused_data
    if not stream.eof:
        raise EOFError("it is cut short")


def _open_member(path: Path) -> IO[bytes]:
    return zipfile.Path(path, _member(path)).open("rb")
