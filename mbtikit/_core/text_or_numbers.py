"""X as a wrapper or an evaluation sees it: users' text, or a table of numbers."""

from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse

from mbtikit._core.users import Users


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    if isinstance(X, Users):
        return X.take(rows)
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.tocsr()[rows] if sparse.issparse(X) else getattr(X, "iloc", X)[rows]


def is_numeric(X: Any) -> bool:
    """Say whether X is a 2-D table of numbers, which holds no text to mask."""
    if sparse.issparse(X):
        return True
    if isinstance(X, list | tuple):
        return bool(X) and all(_is_numeric_row(row) for row in X)
    if len(getattr(X, "shape", ())) != 2:
        return False
    values = np.asarray(X)
    return values.dtype.kind in "biuf" or is_numeric(list(values))


def _is_numeric_row(row: Any) -> bool:
    return (
        isinstance(row, list | tuple | np.ndarray)
        and len(row) > 0
        and all(isinstance(value, Number | np.bool_) for value in row)
    )
