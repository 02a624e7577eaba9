"""An estimator's state as plain data, so that no private class is ever saved."""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from sklearn.base import clone

# These say how a model runs, not what it computes, so they may change after `fit`.
_RUN_SETTINGS = ("cache", "checkpoint_dir", "device", "n_jobs", "precision", "verbose")
_KINDS: dict[str, type] = {}


def record[Class: type](cls: Class) -> Class:
    """Let estimators hold this dataclass, saved as a dict. Its name and fields join the format."""
    _KINDS[cls.__name__] = cls
    return cls


def settings_of(params: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the parameters by which a fitted model must go on predicting."""
    return {
        name: unpacked(clone(packed(value), safe=False))
        for name, value in params.items()
        if name not in _RUN_SETTINGS
    }


def packed(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if type(value) is list:
        return list(map(packed, value))
    if isinstance(value, Mapping):
        # skops writes keys as text, and would read both True and False back as True.
        if all(type(key) in (str, int) for key in value):
            return {key: packed(item) for key, item in value.items()}
        return {"record": "dict", "items": [[key, packed(item)] for key, item in value.items()]}
    if type(value) not in _KINDS.values():
        return value
    return {"record": type(value).__name__} | {
        f.name: getattr(value, f.name) for f in fields(value)
    }


def unpacked(value: Any) -> Any:
    if type(value) is list:
        return list(map(unpacked, value))
    if type(value) is not dict:
        return value
    content = {name: unpacked(item) for name, item in value.items()}
    # A class that is called "record" has a number as its weight, not a kind.
    if not isinstance(content.get("record"), str):
        return content
    kind = content.pop("record")
    return dict(content["items"]) if kind == "dict" else _KINDS[kind](**content)
