"""A file's content: unpacked within the limits, and as UTF-8."""

import codecs
import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa

from mbtikit._core import limits
from mbtikit._core.files import DECOMPRESSION_ERRORS, DECOMPRESSORS
from mbtikit._core.messages import InputError
from mbtikit._core.ragged import from_bytes

DAMAGE = (*DECOMPRESSION_ERRORS, RuntimeError, UnicodeDecodeError, zipfile.BadZipFile)
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
# How zip, gzip, zstd, Parquet, PDF, RTF and Office's old formats begin.
_NOT_TEXT = (b"PK\3", b"\x1f\x8b", b"(\xb5/\xfd", b"PAR1\x15", b"%PDF", b"{\\rtf", b"\xd0\xcf\x11")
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
        inner = Path(_member(path).name if suffix == ".zip" else path.stem)
        return cls(str(path), inner.suffix.lower(), size, partial(_unpacked, path, size))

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
            if codecs.lookup(encoding).name != "utf-8" or not is_utf8(as_array(content)):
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
    """View bytes as one Arrow string. Decoding would copy them, at up to four times the size."""
    return from_bytes(content, np.array([0, len(content)], np.int64))


def is_utf8(strings: pa.Array) -> bool:
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _member(path: Path) -> zipfile.Path:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [file.filename for file in archive.infolist() if not file.is_dir()]
    except DAMAGE as error:
        raise ValueError(f"{path} cannot be unpacked: {error}. Fetch it again.") from None
    # Archives made on macOS hold a hidden "._name" beside each file.
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    if len(tables := [name for name in names if name.lower().endswith(_TABLES)] or names) != 1:
        raise ValueError(f"{path} must hold one table, but holds {tables[:9]}. Unzip it first.")
    return zipfile.Path(path, tables[0])


def _unpacked(path: Path, packed_bytes: int) -> bytes:
    content, decompressor = io.BytesIO(), DECOMPRESSORS.get(path.suffix.lower())
    try:
        with decompressor(path) if decompressor else _member(path).open("rb") as stream:
            while content.write(stream.read(2**20)):
                limits.check_unpacked_size(path, content.tell(), packed_bytes)
    except DAMAGE as error:
        raise ValueError(f"{path} cannot be unpacked: {error}. Fetch it again.") from None
    return content.getvalue()
