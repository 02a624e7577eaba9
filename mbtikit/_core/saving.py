"""Save and load models with skops, which runs no code from a file."""

import io
import json
import os
import sys
import zipfile
from collections.abc import Mapping, Sequence
from importlib import import_module, resources
from pathlib import Path
from types import ModuleType
from typing import IO, Any, Literal, overload
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from sklearn import metrics, model_selection
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

import mbtikit
from mbtikit._core.files import JOBLIB_SUFFIXES, READY_MODEL, write_atomically
from mbtikit._core.limits import most_unpacked_bytes
lazy from mbtikit import MBTIClassifier

READY_FILE = resources.files("mbtikit") / "models" / f"{READY_MODEL}.skops"
_NEEDLESS_IMPORTS = [
    "pytest",
    "sklearn.externals.array_api_compat.dask",
    "sklearn.externals.array_api_compat.torch",
]

# What searches, votes and calibrators hold besides estimators. Each holds an estimator in turn.
_HOLDERS = [
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._MultimetricScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
]
_OTHER_PARTS = [
    "mbtikit.metrics._TraitScorer",
    "mbtikit.metrics.trait_f1_score",
    "numpy.dtype",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.model_selection._split._CVIterableWrapper",
    "sklearn.utils._bunch.Bunch",
]
# Callbacks are someone's code, and a metadata request points back at its estimator.
_UNSAVED = ("_metadata_request", "_skl_callbacks")
_BYTES_PER_JSON_VALUE = 100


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
    # Importing a module that is listed as None fails, and the walk passes over it. skops has no
    # switch for the walk, and with it every load would import torch and take four seconds.
    skipped: dict[str, Any] = {name: None for name in _NEEDLESS_IMPORTS if name not in sys.modules}
    sys.modules.update(skipped)
    try:
        return import_module("skops.io")
    finally:
        for name in skipped:
            del sys.modules[name]


def trusted_types() -> list[str]:
    splitters = [each for each in vars(model_selection).values() if hasattr(each, "get_n_splits")]
    scores = [
        each for name, each in vars(metrics).items() if name.endswith(("_score", "_loss", "_error"))
    ]
    ours = [f"mbtikit.{name}" for name in mbtikit.__all__]
    return [*ours, *map(_name_of, splitters + scores), *_HOLDERS, *_OTHER_PARTS]


def _name_of(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__name__}"


def saveable(model: BaseEstimator) -> BaseEstimator:
    """Copy a model's estimators and containers, without what skops cannot hold."""
    # Each original stays beside its copy, so that no other object gets its id.
    copies: dict[int, tuple[Any, Any]] = {}

    def copied(value: Any) -> Any:
        if id(value) not in copies:
            copies[id(value)] = value, new_copy(value)
        return copies[id(value)][1]

    def new_copy(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(copied, value))
        if isinstance(value, Mapping):
            # skops would read the key False back as True, and 0 is equal to it.
            keys = (int(key) if isinstance(key, bool | np.bool_) else key for key in value)
            content: dict[Any, Any] = dict(zip(keys, map(copied, value.values()), strict=True))
            return Bunch(**content) if isinstance(value, Bunch) else content
        if not isinstance(value, BaseEstimator) and _name_of(type(value)) not in _HOLDERS:
            return value
        state = {k: copied(v) for k, v in value.__getstate__().items() if k not in _UNSAVED}
        twin = object.__new__(type(value))
        getattr(twin, "__setstate__", vars(twin).update)(state)
        return twin

    return copied(model)


def is_bomb(file: Path | IO[bytes], size: int) -> bool:
    """Say whether skops would need memory out of all proportion to the file's `size`."""
    most = most_unpacked_bytes(size)
    with ZipFile(file) as archive:
        if _unpacked_bytes(archive) > most:
            return True
        schema = archive.read("schema.json")
        if (needed := _BYTES_PER_JSON_VALUE * sum(map(schema.count, b"{[,"))) > most:
            return True
        for node in _nodes_with_files(schema):
            needed += archive.getinfo(node["file"]).file_size
            if node["__loader__"] == "SparseMatrixNode":  # an archive in the archive
                needed += _unpacked_bytes(ZipFile(io.BytesIO(archive.read(node["file"]))))
            if needed > most:
                return True
    return False


def _nodes_with_files(schema: bytes) -> list[dict[str, Any]]:
    """skops reads a file anew for each object that names it, unless their ids are the same."""
    nodes = {}

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("file"), str):
            nodes[node.get("__id__") or object(), node["file"], node["__loader__"]] = node
        return node

    json.loads(schema, object_hook=note)
    return list(nodes.values())


def _unpacked_bytes(archive: ZipFile) -> int:
    # With any other method, a member's stated size does not limit what unpacking it takes.
    if {member.compress_type for member in archive.infolist()} - {ZIP_STORED, ZIP_DEFLATED}:
        raise ValueError("It is not compressed as `save` does it.")
    return sum(member.file_size for member in archive.infolist())
