"""The state of an unfinished fit, on disk."""

import hashlib
import io
import os
from pathlib import Path
from typing import Any

import torch

from mbtikit._core.files import write_atomically

# The file starts with a digest of the rest, because torch.load checks no tensor's bytes.
_DIGEST_BYTES = hashlib.sha256().digest_size


class Checkpoint:
    """One file, named after the data and the settings, so that folds can share a folder."""

    def __init__(self, folder: str | os.PathLike[str], fingerprint: str) -> None:
        self._path = Path(folder).expanduser() / f"{fingerprint}.pt"
        self._path.parent.mkdir(parents=True, exist_ok=True)

    def load(self) -> dict[str, Any] | None:
        if not self._path.exists():
            return None
        with self._path.open("rb") as file:
            digest, content = file.read(_DIGEST_BYTES), file.read()
        if hashlib.sha256(content).digest() != digest:
            raise OSError(f"The checkpoint {self._path} is damaged. Delete it.")
        return torch.load(io.BytesIO(content), "cpu", weights_only=True)

    def save(self, state: dict[str, Any]) -> None:
        torch.save(state, buffer := io.BytesIO())
        content = buffer.getbuffer()
        write_atomically(self._path, hashlib.sha256(content).digest() + content)

    def remove(self) -> None:
        # A process killed while saving leaves a partial file beside the last whole one.
        for path in self._path.parent.glob(f"*{self._path.name}*"):
            path.unlink(missing_ok=True)
