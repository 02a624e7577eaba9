"""Save and load models: with skops, unless the name asks for joblib."""

from __future__ import annotations

import io
import sys
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib

import mbtikit
from mbtikit._core.files import write_atomically
from mbtikit._core.limits import check_unpacked_size

_JOBLIB_SUFFIXES = (".joblib", ".pkl")
_ARRAY_ADAPTERS = [f"sklearn.externals.array_api_compat.{name}" for name in ("torch", "dask")]


def _skops() -> Any:
    """Import skops, whose walk over scikit-learn would import torch and Dask for nothing."""
    # Importing a module that is listed as None fails, and the walk passes over it.
    skipped: dict[str, Any] = {name: None for name in _ARRAY_ADAPTERS if name not in sys.modules}
    sys.modules.update(skipped)
    try:
        return import_module("skops.io")
    finally:
        for name in skipped:
            del sys.modules[name]


def save_model(model: Any, path: Path) -> None:
    if path.suffix.lower() in _JOBLIB_SUFFIXES:
        joblib.dump(model, content := io.BytesIO())
        write_atomically(path, content.getvalue())
    else:
        write_atomically(path, _skops().dumps(model))


def load_model(path: Path) -> Any:
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no model at {path}. Make one with: mbtikit fit FILE -o {path}"
        )
    try:
        model = joblib.load(path) if path.suffix.lower() in _JOBLIB_SUFFIXES else _load_skops(path)
    except Exception as error:  # a damaged file can fail in any way
        raise ValueError(f"{path} cannot be loaded as a model. {error}") from error
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds a {type(model).__name__}, not a model.")
    return model


def _load_skops(path: Path) -> Any:
    if not zipfile.is_zipfile(path):
        raise ValueError(
            "It is not a skops file. If it is a joblib file that you trust, name it .joblib."
        )
    with zipfile.ZipFile(path) as archive:
        check_unpacked_size("It", sum(f.file_size for f in archive.infolist()), path.stat().st_size)
    return _skops().load(path, trusted=[f"mbtikit.{name}" for name in mbtikit.__all__])
