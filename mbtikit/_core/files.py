"""Files: the names that have a meaning, the compressed kinds, and writing one whole."""

import bz2
import errno
import gzip
import lzma
import os
import secrets
import zlib
from collections.abc import Callable
from compression import zstd
from functools import partial
from pathlib import Path
from typing import Any

READY_MODEL = "english"
JOBLIB_SUFFIXES = (".joblib", ".pkl")

DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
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
