"""Hand users' text, alone or in a frame, to any estimator: masked unless it masks for itself."""

from collections.abc import Callable, Hashable
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from mbtikit._core import rules
from mbtikit._core.users import (
    POST_GLUE,
    POST_SEPARATOR,
    Users,
    UsersLike,
    check_users,
    count_rows,
    is_frame,
    is_numeric,
    is_sequence,
)
from mbtikit.meta._nesting import candidates_of, parts_of
from mbtikit.text._masking import MASK, Mask, read_users, sorted_blind

type MemberMask = Literal["auto"] | Mask
MEMBER_MASK = rules.one_of("auto") | MASK


def masks_itself(estimator: object) -> bool:
    """Say whether the first thing to see the text is always one of our estimators."""
    if _is_ours(estimator):
        return True
    if isinstance(estimator, Pipeline):
        return masks_itself(estimator.steps[0][1])
    inner = getattr(estimator, "estimator", None)
    if inner is None or not masks_itself(inner):
        return False
    # A search may put something else in place of the step that masks.
    current = inner.get_params()
    return all(
        masks_itself(value)
        for name, values in candidates_of(estimator)
        if name.endswith("steps") or masks_itself(current.get(name))
        for value in values
    )


def text_for(estimator: BaseEstimator, X: UsersLike, mask: MemberMask) -> UsersLike:
    """Return users in a form that `estimator` reads; "auto" masks them unless it does so."""
    if is_frame_for(estimator, X):
        return with_text_read(X, lambda cells: read_for(estimator, cells, mask))
    return in_form_for(estimator, read_for(estimator, X, mask))


def read_for(estimator: BaseEstimator, X: UsersLike, mask: MemberMask) -> Users:
    """Return the users of `text_for`, before they become strings."""
    if mask == "auto":
        mask = None if masks_itself(estimator) else "types"
    if _is_ours(estimator) and mask is None:
        return check_users(X)
    users = read_users(X, mask)
    if any(getattr(part, "reads_in_order", False) for part in parts_of(estimator)):
        return users
    # Sorted, so that not even n-grams across posts depend on the order of the posts.
    return sorted_blind(users) if mask is None else users.sorted()


def in_form_for(estimator: BaseEstimator, users: Users) -> Users | list[str]:
    return users if _is_ours(estimator) else users.as_strings()


def require_text_to_mask(mask: MemberMask) -> None:
    """Refuse to seem to mask a numeric matrix."""
    if mask not in ("auto", None):
        raise ValueError(
            f"mask={mask!r} cannot remove words from a numeric matrix. Mask the text before it "
            "becomes features, as with TypeMasker() at the start of the Pipeline, and leave "
            "mask='auto' here."
        )


def _is_ours(estimator: object) -> bool:
    return getattr(estimator, "masks_its_input", False)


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
