"""Save and load models with skops, which runs no code from a file."""

import io
import os
import sys
import zipfile
from collections.abc import Sequence
from importlib import import_module, resources
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, overload
from zipfile import ZIP_DEFLATED, ZIP_STORED

from sklearn.base import BaseEstimator

from mbtikit._core.files import write_atomically
from mbtikit._core.model_names import JOBLIB_SUFFIXES, READY_MODEL
from mbtikit._core.skops_files import is_bomb, saveable, trusted_types
lazy from mbtikit import MBTIClassifier

READY_FILE = resources.files("mbtikit") / "models" / f"{READY_MODEL}.skops"
_NEEDLESS_IMPORTS = [
    "pytest",
    "sklearn.externals.array_api_compat.dask",
    "sklearn.externals.array_api_compat.torch",
]


def save(model: BaseEstimator, path: str | os.PathLike[str], *, compress: bool = False) -> None:
    """Write a model as a skops file, whole or not at all.

    Parameters
    ----------
    model : estimator
        What to save.
    path : str or path-like
        The file, by custom named ``.skops``.
    compress : bool, default=False
        Make the file smaller, and slower to write and to read.
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save takes a model and then a path; got a {type(model).__name__} first.")
    if path == READY_MODEL:
        raise ValueError(f"{path!r} is the ready model's name. Call yours {path}.skops.")
    if Path(path).suffix.lower() in JOBLIB_SUFFIXES:
        raise ValueError(f"{path}: save writes skops files. Name it .skops, or use joblib.dump.")
    model = saveable(model)
    content = _skops().dumps(model, compression=ZIP_DEFLATED if compress else ZIP_STORED)
    if compress and is_bomb(io.BytesIO(content), len(content)):
        content = _skops().dumps(model)  # what `load` would refuse is stored as it is
    write_atomically(Path(path).expanduser(), content)


@overload
def load(path: Literal["english"], *, trusted: Sequence[str] = ()) -> MBTIClassifier: ...
@overload
def load(path: str | os.PathLike[str], *, trusted: Sequence[str] = ()) -> Any: ...
def load(path: str | os.PathLike[str], *, trusted: Sequence[str] = ()) -> Any:
    """Return the model in a skops file, or the ready model.

    Parameters
    ----------
    path : str or path-like
        A file that `save` wrote; or the string "english", for the fitted `MBTIClassifier` that
        comes with mbtikit.
    trusted : sequence of str, default=()
        Types to accept besides mbtikit's, scikit-learn's and those that skops trusts. The error
        names any others.

    Examples
    --------
    >>> import mbtikit
    >>> mbtikit.load("english").predict_trait_proba([["first post", "second post"]]).shape
    (1, 4)
    """
    if path == READY_MODEL:
        with resources.as_file(READY_FILE) as ready:
            return load(ready)
    if not (file := Path(path).expanduser()).is_file():
        raise FileNotFoundError(f"There is no model at {path}. The ready model is {READY_MODEL!r}.")
    if not zipfile.is_zipfile(file):
        raise ValueError(
            f"{path} is not a skops file, or is cut short. A joblib file can run code, so it is "
            "opened only by joblib.load, or on the command line if it is named .joblib."
        )
    try:
        if is_bomb(file, file.stat().st_size):
            raise ValueError("It would take far more memory than a model of its size does.")
        return _skops().load(file, trusted=[*trusted_types(), *trusted])
    except Exception as error:  # a damaged file can fail in any way
        cause = str(error) or type(error).__name__
        raise ValueError(f"{path} cannot be loaded as a model. {cause}") from error


def _skops() -> ModuleType:
    """Import skops, whose walk over scikit-learn would import large libraries for nothing."""
    # Importing a module that is listed as None fails, and the walk passes over it.
    skipped: dict[str, Any] = {name: None for name in _NEEDLESS_IMPORTS if name not in sys.modules}
    sys.modules.update(skipped)
    try:
        return import_module("skops.io")
    finally:
        for name in skipped:
            del sys.modules[name]
