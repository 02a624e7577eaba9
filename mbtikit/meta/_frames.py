"""X as a frame with posts beside other columns, for a `ColumnTransformer` to take apart."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer

from mbtikit._core.text_or_numbers import count_rows, is_numeric
from mbtikit._core.users import POST_GLUE, POST_SEPARATOR, Users, UsersLike, is_frame, is_sequence
from mbtikit.meta._nesting import parts_of
from mbtikit.text._masking.reading import read_users


def is_frame_for(estimator: BaseEstimator, X: object) -> bool:
    """Say whether X is a frame with text, from which a `ColumnTransformer` picks its columns."""
    picks = is_frame(X) and any(isinstance(part, ColumnTransformer) for part in parts_of(estimator))
    return picks and not is_numeric(X)


def posts_in(frame: UsersLike) -> Users:
    """Return each row's text, from all the columns of a frame that hold any."""
    columns = [np.where(is_text, cells, "") for cells, is_text in _text_columns(frame).values()]
    rows = zip(*columns, [""] * count_rows(frame), strict=True)
    return read_users([POST_SEPARATOR.join(row) for row in rows], None)


def with_text_read(X: UsersLike, read: Callable[[np.ndarray], Users]) -> pd.DataFrame:
    """Return a copy in which `read` has made one string of each cell that holds text."""
    frame = _as_pandas(X).copy()
    for name, (cells, is_text) in _text_columns(frame).items():
        masked = frame[name].to_numpy(object, copy=True)
        masked[is_text] = read(cells[is_text]).as_strings()
        frame[name] = masked
    return frame


def _as_pandas(frame: Any) -> pd.DataFrame:
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


def _text_columns(frame: UsersLike) -> dict[Hashable, tuple[np.ndarray, np.ndarray]]:
    """Return each column that holds text, with lists of posts joined, and which cells do."""
    found = {}
    for name, column in _as_pandas(frame).select_dtypes(exclude=["number", "bool"]).items():
        cells = np.array([_joined(cell) for cell in column], object)
        if (is_text := np.array([cell is not None for cell in cells])).any():
            found[name] = cells, is_text
    return found


def _joined(cell: Any) -> str | None:
    if is_sequence(cell) and all(isinstance(post, str) for post in cell):
        return POST_GLUE.join(cell)
    return cell if isinstance(cell, str) else None
