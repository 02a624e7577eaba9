"""Check y, in any of its forms, and turn it into named columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from mbtikit._core.users import is_frame


class Columns(NamedTuple):
    """The columns of y. `names` is None unless y is a frame with text for names."""

    values: list[np.ndarray]
    names: list[str] | None
    is_table: bool


def columns_of(y: ArrayLike, name: str = "y") -> Columns:
    """Return y as 1-D arrays of strings or numbers, with none missing."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    names = list(getattr(y, "columns", ()))
    if is_frame(y) and all(isinstance(column, str) for column in names):
        if len(set(names)) < len(names):
            raise ValueError(f"{name} has two columns of one name: {names}.")
        values = [_checked(y[column], f"{name}[{column!r}]") for column in names]
        return Columns(values, names, is_table=True)
    array = _as_array(y)
    if array.ndim == 1:
        return Columns([_checked(array, name)], None, is_table=False)
    if array.ndim != 2 or not array.shape[1]:
        raise ValueError(
            f"{name} must have one label such as 'INFP' for each user, or a column for each "
            f"trait; got shape {array.shape}."
        )
    values = [_checked(column, f"column {i} of {name}") for i, column in enumerate(array.T)]
    return Columns(values, None, is_table=True)


def label_columns(y: ArrayLike, name: str = "y") -> Columns:
    """Return `columns_of` class labels. As in scikit-learn, one column is no table."""
    columns = columns_of(y, name)
    if columns.is_table and len(columns.values) == 1:
        return Columns([column_or_1d(columns.values[0][:, None], warn=True)], None, is_table=False)
    return columns


def side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """Return the columns as one array, without turning numbers into text."""
    is_mixed = len({column.dtype.kind == "U" for column in columns}) > 1
    return np.column_stack([column.astype(object) if is_mixed else column for column in columns])


def _as_array(y: ArrayLike) -> np.ndarray:
    # A list is kept as objects, or NumPy would turn a NaN among strings into "nan".
    array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    return array.astype(object) if array.dtype.kind == "T" else array


def _checked(column: ArrayLike, name: str) -> np.ndarray:
    labels = _as_array(column)
    if labels.dtype == object or (labels.dtype.kind == "f" and np.isnan(labels).any()):
        values = labels.tolist()
        kinds = str if any(isinstance(v, str) for v in values) else (int, float, np.generic)
        for row, value in enumerate(values):
            if not isinstance(value, kinds) or value != value:
                raise ValueError(f"Row {row} of {name} is {value!r}, not a label. Drop that user.")
        labels = np.array(values)
    return labels
