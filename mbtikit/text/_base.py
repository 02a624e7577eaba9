"""Base of the transformers that read users."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.estimator import Estimator, fit_method
from mbtikit._core.users import Users, check_users
from mbtikit.text._masking import MASK
from mbtikit.text._masking.reading import read_users


class MasksText(Estimator):
    """An estimator that reads users and masks their posts itself."""

    _masks_its_input = True
    _rules = {"mask": MASK}
    # Models saved in format 1 learned from text as it was typed, and must go on reading it so.
    _keeps_typography = False
    mask: Any

    def _read(self, X: Any) -> Users:
        return read_users(X, self.mask, keep_typography=self._keeps_typography)

    def _reads_in_order(self) -> bool:
        return False


class TextRewriter(MasksText):
    """A transformer from users to users that learns nothing."""

    def _rewrite(self, users: Users) -> Users:
        return users

    @fit_method
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and X; there is nothing to learn."""
        check_users(X)
        return self

    def transform(self, X: Any) -> list[str]:
        """Return one string for each user, with ``|||`` between posts."""
        self._check_params()
        return self._rewrite(self._read(X)).as_strings()

    def fit_transform(self, X: Any, y: Any = None) -> list[str]:
        """Return `transform(X)`."""
        return self.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of the one output, for a Pipeline's sake."""
        return np.array(["posts"], dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: vectorizers would misread a frame, so the output is always a list."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags


class FeatureExtractor(TransformerMixin, MasksText):
    """A transformer from users to a matrix that never looks at labels."""

    def _fit_transform(self, users: Users) -> Any:
        """Learn from masked users and return their features."""
        raise NotImplementedError

    def _transform(self, users: Users) -> Any:
        raise NotImplementedError

    def _fit(self, users: Users) -> None:
        self._fit_transform(users)

    @fit_method
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from users X; y is ignored."""
        self._fit(self._read(X))
        return self

    @fit_method
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from users X and return a row of features for each; y is ignored."""
        return self._fit_transform(self._read(X))

    def transform(self, X: Any) -> Any:
        """Return a row of features for each user."""
        check_is_fitted(self)
        fitted = self._as_fitted()
        return fitted._transform(fitted._read(X))
