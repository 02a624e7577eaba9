"""Hand users' text to any estimator, masked unless it masks for itself."""

from typing import Literal

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from mbtikit._core import rules
from mbtikit._core.users import (
    Users,
    UsersLike,
    check_users,
)
from mbtikit.meta._frames import is_frame_for, with_text_read
from mbtikit.meta._nesting import candidates_of, parts_of
from mbtikit.text._base import MasksText
from mbtikit.text._masking import MASK, Mask
from mbtikit.text._masking.reading import read_users, sorted_blind

MemberMask = Literal["auto"] | Mask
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


def read_for(
    estimator: BaseEstimator, X: UsersLike, mask: MemberMask, *, keep_typography: bool = False
) -> Users:
    """Return the users of `text_for`, before they become strings."""
    if mask == "auto":
        mask = None if masks_itself(estimator) else "types"
    if _is_ours(estimator) and mask is None:
        return check_users(X)
    users = read_users(X, mask, keep_typography=keep_typography)
    if any(isinstance(part, MasksText) and part.reads_in_order() for part in parts_of(estimator)):
        return users
    # Sorted, so that not even n-grams across posts depend on the order of the posts.
    return sorted_blind(users, keep_typography=keep_typography) if mask is None else users.sorted()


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
