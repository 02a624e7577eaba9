"""Hand text, a frame or a matrix to any estimator. Text is masked, unless it masks for itself."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from mbtikit._core import rules
from mbtikit._core.rows import Rows, merge_copies, training_set
from mbtikit._core.target import Target
from mbtikit._core.users import (
    POST_GLUE,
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


def kind_of(X: object, *estimators: BaseEstimator) -> Literal["text", "frame", "matrix"]:
    """Say how X is to be read. Only a `ColumnTransformer` can pick the text out of a frame."""
    if is_numeric(X):
        return "matrix"
    parts = (part for estimator in estimators for part in parts_of(estimator))
    is_picked_from = is_frame(X) and any(isinstance(part, ColumnTransformer) for part in parts)
    return "frame" if is_picked_from else "text"


def training_input(
    estimators: Collection[BaseEstimator],
    X: UsersLike,
    target: Target,
    mask: MemberMask,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
) -> tuple[UsersLike, Target, Rows]:
    """Do `training_set` for X of any kind. Text comes back as `Users`, not yet masked."""
    kind = kind_of(X, *estimators)
    if kind == "matrix" and mask not in ("auto", None):
        raise ValueError(
            f"mask={mask!r} cannot remove words from a numeric matrix. Mask the text before it "
            "becomes features, as with TypeMasker() at the start of the Pipeline, and leave "
            "mask='auto' here."
        )
    X = read_users(X, None) if kind == "text" else X
    X, target, rows = training_set(X, target, sample_weight, groups)
    if kind == "frame":
        rows = replace(rows, groups=merge_copies(users_in(X), rows.groups))
    return X, target, rows


def text_for(estimator: BaseEstimator, X: UsersLike, mask: MemberMask) -> UsersLike:
    """Return X with its text masked, in a form that `estimator` reads; a matrix as it is."""
    match kind_of(X, estimator):
        case "text":
            return in_form_for(estimator, masked_users(estimator, X, mask))
        case "frame":
            frame = _as_pandas(X).copy()
            for name, (cells, is_text) in _text_columns(frame).items():
                column = frame[name].to_numpy(object, copy=True)
                column[is_text] = masked_users(estimator, cells[is_text], mask).as_strings()
                frame[name] = column
            return frame
    return X


def masked_users(estimator: BaseEstimator, X: UsersLike, mask: MemberMask) -> Users:
    """Mask users' text; "auto" masks the types unless `estimator` does its own masking."""
    if mask == "auto":
        mask = None if _masks_itself(estimator) else "types"
    if _is_ours(estimator) and mask is None:
        return check_users(X)
    users = read_users(X, mask)
    if any(getattr(part, "reads_in_order", False) for part in parts_of(estimator)):
        return users
    # Sorted, so that not even n-grams across posts depend on the order of the posts.
    return sorted_blind(users) if mask is None else users.sorted()


def in_form_for(estimator: BaseEstimator, users: Users) -> Users | list[str]:
    return users if _is_ours(estimator) else users.as_strings()


def users_in(X: UsersLike) -> Users:
    """Return the text in each row of a `training_input`: all of a frame's, none of a matrix's."""
    if isinstance(X, Users):
        return X
    found = _text_columns(X).values() if is_frame(X) else []
    columns = [np.where(is_text, cells, "") for cells, is_text in found]
    return read_users(list(zip(*columns, [""] * count_rows(X), strict=True)), None)


def _is_ours(estimator: object) -> bool:
    return getattr(estimator, "masks_its_input", False)


def _masks_itself(estimator: object) -> bool:
    """Say whether the first thing to see the text is always one of our estimators."""
    if _is_ours(estimator):
        return True
    if isinstance(estimator, Pipeline):
        return _masks_itself(estimator.steps[0][1])
    inner = getattr(estimator, "estimator", None)
    if inner is None or not _masks_itself(inner):
        return False
    # A search may put something else in place of the step that masks.
    current = inner.get_params()
    return all(
        _masks_itself(value)
        for name, values in candidates_of(estimator)
        if name.endswith("steps") or _masks_itself(current.get(name))
        for value in values
    )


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
