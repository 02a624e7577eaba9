"""Write a file whole or not at all."""

from __future__ import annotations

import errno
import os
import secrets
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file)
        partial.replace(target)
    except OSError as error:
        cure = "Free some space" if error.errno == errno.ENOSPC else "Check the folder"
        raise OSError(
            f"{path} could not be written: {error.strerror}. {cure}, or choose another place."
        ) from error
    finally:
        partial.unlink(missing_ok=True)
