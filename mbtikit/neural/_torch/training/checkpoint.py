"""The state of an unfinished fit, on disk."""

from __future__ import annotations

import io
import os
import pickle
from pathlib import Path
from typing import Any

import torch

from mbtikit._core.files import write_atomically


class Checkpoint:
    """One file, named after the data and the settings, so that folds can share a folder."""

    def __init__(self, folder: str | os.PathLike[str], fingerprint: str) -> None:
        self._path = Path(folder).expanduser() / f"{fingerprint}.pt"
        self._path.parent.mkdir(parents=True, exist_ok=True)

    def load(self) -> dict[str, Any] | None:
        if not self._path.exists():
            return None
        try:
            return torch.load(self._path, "cpu", weights_only=True)
        except (EOFError, OSError, RuntimeError, pickle.UnpicklingError) as error:
            raise OSError(f"The checkpoint {self._path} is damaged. Delete it.") from error

    def save(self, state: dict[str, Any]) -> None:
        torch.save(state, content := io.BytesIO())
        write_atomically(self._path, content.getvalue())

    def remove(self) -> None:
        # A process killed while saving leaves a partial file beside the last whole one.
        for path in self._path.parent.glob(f"*{self._path.name}*"):
            path.unlink(missing_ok=True)
