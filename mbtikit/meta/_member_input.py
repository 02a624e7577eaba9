"""Hand users' text to any estimator, masked unless it masks for itself."""

from __future__ import annotations

from typing import Any

from sklearn.pipeline import Pipeline

from mbtikit.meta._nesting import candidates_of, parts_of
from mbtikit.text._base import MasksText
from mbtikit.text._masking.reading import read_users, sorted_blind


def masks_itself(estimator: Any) -> bool:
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


def text_for(estimator: Any, X: Any, mask: str | None) -> Any:
    """Return users in a form that `estimator` reads; "auto" masks them unless it does so."""
    if mask == "auto":
        mask = None if masks_itself(estimator) else "types"
    users = read_users(X, mask)
    if _is_ours(estimator):
        return users
    if any(isinstance(part, MasksText) and part._reads_in_order() for part in parts_of(estimator)):
        return users.as_strings()
    # Sorted, so that not even n-grams across posts depend on the order of the posts.
    return (users.sorted() if mask else sorted_blind(users)).as_strings()


def _is_ours(estimator: Any) -> bool:
    return getattr(estimator, "_masks_its_input", False)
