"""Types, traits and the labels of y.

A *pole* is 1 for a trait's first letter (E, S, T, J) and 0 for its second.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

TRAITS = ("EI", "SN", "TF", "JP")
TYPES = tuple(sorted("".join(letters) for letters in product(*TRAITS)))

_FIRST_LETTERS = np.array([trait[0] for trait in TRAITS])
_SECOND_LETTERS = np.array([trait[1] for trait in TRAITS])
_WRITTEN_TYPE = re.compile(r"\s*([EIei][SNsn][TFtf][JPjp])(?:\s*-\s*[ATat])?\s*")

TYPES_HINT = (
    "Pass types=, the type that each integer stands for. Voting, stacking and "
    "cross_val_predict number the labels in sorted order, so there use types=sorted(set(y))."
)


def types_hint(labels: np.ndarray) -> str:
    """Return advice to append to an error about `labels`, if they may stand for types."""
    return "" if labels.dtype.kind == "U" else f" {TYPES_HINT}"


def normalize_type(label: object) -> str | None:
    """Return the type that `label` spells, whatever its case, spaces or -A/-T suffix."""
    match = _WRITTEN_TYPE.fullmatch(label) if isinstance(label, str) else None
    return match[1].upper() if match else None


def poles_of(types: Sequence[str] | np.ndarray) -> np.ndarray:
    """Return the (n, 4) poles of upper-case types."""
    letters = np.ascontiguousarray(types, dtype="U4").view("U1").reshape(-1, 4)
    return (letters == _FIRST_LETTERS).astype(np.int64)


def letters_of(poles: np.ndarray) -> np.ndarray:
    """Return the (n, 4) letters of poles."""
    return np.where(poles, _FIRST_LETTERS, _SECOND_LETTERS)


def check_labels(y: Any, name: str = "y") -> np.ndarray:
    """Return labels as a 1-D array of strings or numbers, with none missing."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # A list is kept as objects, or NumPy would turn a NaN among strings into "nan".
    labels = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if labels.ndim == 0 or labels.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{name} must be 1-D, with one label such as 'INFP' for each user; got shape "
            f"{labels.shape}. Join trait columns into type strings first."
        )
    labels = column_or_1d(labels.astype(object) if labels.dtype.kind == "T" else labels, warn=True)
    if labels.dtype == object:
        values = labels.tolist()
        kinds = str if any(isinstance(v, str) for v in values) else (int, float, np.generic)
        for row, value in enumerate(values):
            if not isinstance(value, kinds) or value != value:
                raise ValueError(f"Row {row} of {name} is {value!r}, not a label. Drop that user.")
        labels = np.array(values)
    return labels


def types_of(labels: np.ndarray, types: Sequence[str] | None, name: str = "y") -> np.ndarray | None:
    """Return the upper-case type of each distinct label, or None if they are not types."""
    if types is not None:
        types = _check_types_argument(types)
        if labels.dtype.kind in "iuf":
            strays = labels[~np.isin(labels, np.arange(len(types)))]
            if len(strays):
                raise ValueError(
                    f"{name} holds {strays[0]}, but types= only names 0 to {len(types) - 1}."
                )
            return np.array(types)[labels.astype(int)]
    spellings = labels.tolist()
    if not any(map(normalize_type, spellings)):
        return None
    for label in spellings:
        if label.upper() not in TYPES:
            meant = normalize_type(label)
            cure = f"Write it as {meant!r}." if meant else "Correct it or drop those users."
            raise ValueError(f"{name} holds {label!r}, which is not one of the 16 types. {cure}")
    return np.char.upper(labels)


def read_poles(y: Any, types: Sequence[str] | None = None, name: str = "y") -> np.ndarray:
    """Return the (n, 4) poles of types in any case, or of (n, 4) letters."""
    if np.shape(y)[1:] == (len(TRAITS),):
        y = ["".join(map(str, letters)) for letters in np.asarray(y)]
    labels, codes = np.unique(check_labels(y, name), return_inverse=True)
    label_types = types_of(labels, types, name)
    if label_types is None or not len(labels):
        hint = types_hint(labels)
        raise ValueError(f"{name} must hold MBTI types; got {labels[:4].tolist()}.{hint}")
    return poles_of(label_types)[codes]


def paired_poles(
    y_true: Any, y_pred: Any, types: Sequence[str] | None
) -> tuple[np.ndarray, np.ndarray]:
    truth, predicted = read_poles(y_true, types, "y_true"), read_poles(y_pred, types, "y_pred")
    if len(truth) != len(predicted):
        raise ValueError(f"y_true has {len(truth)} users, but y_pred has {len(predicted)}.")
    return truth, predicted


def _check_types_argument(types: Any) -> list[str]:
    listed = list(types) if np.ndim(types) == 1 else []
    upper = [str(label).upper() for label in listed]
    if not upper or not set(upper) <= set(TYPES) or len(set(upper)) < len(upper):
        raise ValueError(f"types must be a sequence of distinct MBTI types; got {types!r}.")
    return upper


def _rank_count(classes: np.ndarray) -> int:
    """Return k if the sorted classes are exactly 0..k-1, else 0."""
    return len(classes) if classes.tolist() == list(range(len(classes))) else 0


@dataclass(frozen=True)
class Target:
    """The labels of a training set.

    ``classes[codes]`` is y. `class_types` has each class's type, if the labels are types, and
    `guessed` says that they were only assumed, from y being exactly 0..15.
    """

    classes: np.ndarray
    codes: np.ndarray
    class_types: np.ndarray | None
    guessed: bool = False

    @classmethod
    def read(cls, y: Any, types: Sequence[str] | None = None, *, guess: bool = False) -> Target:
        labels = check_labels(y)
        if labels.dtype.kind != "U":
            check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        class_types = types_of(classes, types)
        if class_types is None:
            if guess and _rank_count(classes) == len(TYPES):
                return cls(classes, codes, np.array(TYPES), guessed=True)
            return cls(classes, codes, None)
        if types is not None and len(types) > len(classes) == _rank_count(classes):
            warnings.warn(
                f"types= names {len(types)} types, but y holds just 0 to {len(classes) - 1}. If "
                "those are ranks, as when a voting model's fold lacks a rare type, "
                f"they are read as the wrong types. {TYPES_HINT}",
                stacklevel=2,
            )
        for code in class_types:
            if len(spellings := classes[class_types == code].tolist()) > 1:
                raise ValueError(f"y spells {code} in several ways: {spellings}. Use one case.")
        return cls(classes, codes, class_types)

    def take(self, rows: np.ndarray) -> Target:
        return Target(self.classes, self.codes[rows], self.class_types, self.guessed)

    def require_two_classes(self) -> None:
        if len(present := np.unique(self.codes)) < 2:
            only = self.classes[present].tolist()[0]
            raise ValueError(f"y holds one class only, {only!r}; at least two are needed.")

    def poles(self) -> np.ndarray:
        assert self.class_types is not None
        return poles_of(self.class_types)[self.codes]

    def constant_poles(self) -> dict[int, int]:
        """Return, with a warning each, the traits that have one pole only, and that pole."""
        poles = self.poles()
        constant = {t: int(poles[0, t]) for t in range(len(TRAITS)) if np.ptp(poles[:, t]) == 0}
        for trait, pole in constant.items():
            letter = TRAITS[trait][1 - pole]
            warnings.warn(
                f"Every training user is {letter}, so trait {TRAITS[trait]} will always be "
                f"predicted as {letter}.",
                stacklevel=2,
            )
        return constant
