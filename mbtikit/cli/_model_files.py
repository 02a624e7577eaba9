"""The library's `save` and `load`, unless a file's name asks for joblib."""

import io
from pathlib import Path

import joblib
from sklearn.base import BaseEstimator

from mbtikit._core.files import write_atomically
from mbtikit._core.model_names import JOBLIB_SUFFIXES, READY_MODEL
from mbtikit._core.saving import load, save


def save_model(model: BaseEstimator, path: Path) -> None:
    if path.suffix.lower() in JOBLIB_SUFFIXES:
        joblib.dump(model, content := io.BytesIO())
        write_atomically(path, content.getvalue())
    else:
        save(model, path)


def load_model(name: str) -> BaseEstimator:
    path = Path(name).expanduser()
    if name != READY_MODEL and not path.is_file():
        raise FileNotFoundError(
            f"There is no model at {path}. Make one with: mbtikit fit FILE -o {path}"
        )
    model = _load_joblib(path) if path.suffix.lower() in JOBLIB_SUFFIXES else load(name)
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds a {type(model).__name__}, not a model.")
    return model


def _load_joblib(path: Path) -> BaseEstimator:
    try:
        return joblib.load(path)
    except Exception as error:  # a damaged file can fail in any way
        raise ValueError(f"{path} cannot be loaded as a model. {error}") from error
