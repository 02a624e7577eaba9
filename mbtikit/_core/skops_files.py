"""What a skops file can hold, which types in one are trusted, and what opening it costs."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from sklearn import metrics, model_selection
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

import mbtikit
from mbtikit._core.limits import most_unpacked_bytes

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
