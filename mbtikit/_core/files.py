"""Files: the names that have a meaning, the compressed kinds, and writing one whole."""

import bz2
import errno
import gzip
import io
import lzma
import os
import secrets
import zlib
from collections.abc import Callable
from compression import zstd
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

READY_MODEL = "english"
JOBLIB_SUFFIXES = (".joblib", ".pkl")


class _Streams(io.RawIOBase):
    """A .bz2 or .xz file. `bz2.open` and `lzma.open` take a damaged later stream for its end."""

    def __init__(self, file: BinaryIO, decompressor: Callable[[], Any]) -> None:
        self.file, self.decompressor, self.stream = file, decompressor, decompressor()

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            packed = self.stream.unused_data
            if self.stream.eof:
                while not (packed := packed.lstrip(b"\0")):  # zeros are padding
                    if not (packed := self.file.read(2**16)):
                        return 0
                self.stream = self.decompressor()
            elif self.stream.needs_input and not (packed := self.file.read(2**16)):
                raise EOFError("it is cut short")
            data = self.stream.decompress(packed, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self.file.close()
        super().close()


DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": lambda path: io.BufferedReader(_Streams(path.open("rb"), bz2.BZ2Decompressor)),
    ".xz": lambda path: io.BufferedReader(_Streams(path.open("rb"), lzma.LZMADecompressor)),
    # Reddit's dumps need the long window.
    ".zst": partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31}),
}
DECOMPRESSION_ERRORS = (EOFError, OSError, lzma.LZMAError, zlib.error, zstd.ZstdError)


def write_atomically(path: Path, content: bytes) -> None:
    target = path.resolve()
    unfinished = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with unfinished.open("xb") as file:
            if target.exists():
                unfinished.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file)
        unfinished.replace(target)
    except OSError as error:
        cure = "Free some space" if error.errno == errno.ENOSPC else "Check the folder"
        raise OSError(
            f"{path} could not be written: {error.strerror}. {cure}, or choose another place."
        ) from error
    finally:
        unfinished.unlink(missing_ok=True)
