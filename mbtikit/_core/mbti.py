"""The four traits and the 16 types.

A *pole* is 1 for a trait's first letter (E, S, T, J) and 0 for its second.
"""

import re
from collections.abc import Sequence
from itertools import product
from typing import Annotated, Any

import numpy as np

from mbtikit._core.rules import Rule

TRAITS = ("EI", "SN", "TF", "JP")
TYPES = tuple(sorted("".join(letters) for letters in product(*TRAITS)))
TYPES_HINT = (
    "Pass types=, the type that each integer stands for. Voting, stacking and "
    "cross_val_predict number the labels in sorted order, so there use types=sorted(set(y))."
)

_FIRST_LETTERS = np.array([trait[0] for trait in TRAITS])
_SECOND_LETTERS = np.array([trait[1] for trait in TRAITS])
_WRITTEN_TYPE = re.compile(r"\s*([EIei][SNsn][TFtf][JPjp])(?:\s*-\s*[ATat])?\s*")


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


def types_hint(labels: np.ndarray) -> str:
    """Return advice to append to an error about `labels`, if they may stand for types."""
    return f" {TYPES_HINT}" if labels.dtype.kind in "iuf" and labels.ndim == 1 else ""


def types_of(labels: np.ndarray, types: Sequence[str] | None, name: str = "y") -> np.ndarray | None:
    """Return the upper-case type of each distinct label, or None if they are not types."""
    if types is not None and labels.dtype.kind in "iuf":
        if len(strays := labels[~np.isin(labels, np.arange(len(types)))]):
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


def _are_types(types: Any) -> bool:
    upper = [str(label).upper() for label in types] if np.ndim(types) == 1 else []
    return bool(upper) and len(set(upper) & set(TYPES)) == len(upper)


TYPE_LIST = Rule("a sequence of distinct MBTI types", _are_types)
#: The type that each integer label stands for.
type Types = Annotated[Sequence[str], TYPE_LIST] | None
