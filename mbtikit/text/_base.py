"""Base of the transformers that read users."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.estimator import Estimator, fit_method
from mbtikit._core.sklearn_bases import TransformerMixin
from mbtikit._core.users import Users, check_users
from mbtikit.text._masking import MASK
from mbtikit.text._masking.reading import read_users
from mbtikit.text._parts import Parts

Container = Literal["default", "pandas", "polars"] | None


class MasksText(Estimator):
    """An estimator that reads users and masks their posts itself."""

    masks_its_input = True
    _rules = {"mask": MASK}
    # Models saved in format 1 learned from text as it was typed, and must go on reading it so.
    _keeps_typography = False
    mask: Any

    def read(self, X: ArrayLike | Users) -> Users:
        """Return users X as this estimator sees them: checked, in plain typography and masked."""
        return read_users(X, self._as_fitted().mask, keep_typography=self._keeps_typography)

    def reads_in_order(self) -> bool:
        """Say whether the order of a user's posts matters to this estimator."""
        return False


class TextRewriter(MasksText):
    """A transformer from users to users that learns nothing."""

    def _rewrite(self, users: Users) -> Users:
        return users

    @fit_method
    def fit(self, X: ArrayLike | Users, y: ArrayLike | None = None) -> Self:
        """Check the parameters and X; there is nothing to learn."""
        check_users(X)
        return self

    def transform(self, X: ArrayLike | Users) -> list[str]:
        """Return one string for each user, with ``|||`` between posts."""
        fitted = self._as_fitted()
        fitted._check_params()
        return fitted._rewrite(fitted.read(X)).as_strings()

    @fit_method
    def fit_transform(self, X: ArrayLike | Users, y: ArrayLike | None = None) -> list[str]:
        """Return ``fit(X).transform(X)``."""
        return self.transform(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the name of the one output, for a Pipeline's sake."""
        return np.array(["posts"], dtype=object)

    def set_output(self, *, transform: Container = None) -> Self:
        """Do nothing: vectorizers would misread a frame, so the output is always a list."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags


class FeatureExtractor(TransformerMixin, MasksText):
    """A transformer from users to a matrix that never looks at labels.

    The methods for users that `read` has returned serve other estimators. They give plain
    matrices, whatever scikit-learn's configuration says.
    """

    def _fit_transform(self, users: Users) -> Any:
        """Learn from masked users and return their features."""
        raise NotImplementedError

    def _transform(self, users: Users) -> Any:
        raise NotImplementedError

    def _split_features(self, posts: Users) -> Parts:
        """Split the features of one user, each of whose masked posts is a row of `posts`."""
        raise NotImplementedError

    def _fit(self, users: Users) -> None:
        self._fit_transform(users)

    def _as_configured(self, features: Any) -> Any:
        return features

    @fit_method
    def fit(self, X: ArrayLike | Users, y: ArrayLike | None = None) -> Self:
        """Learn from users X; y is ignored."""
        self._fit(self.read(X))
        return self

    @fit_method
    def fit_transform(self, X: ArrayLike | Users, y: ArrayLike | None = None) -> Any:
        """Learn from users X and return a row of features for each; y is ignored."""
        return self._as_configured(self._fit_transform(self.read(X)))

    def transform(self, X: ArrayLike | Users) -> Any:
        """Return a row of features for each user."""
        check_is_fitted(self)
        return self._as_configured(self.transform_masked(self.read(X)))

    @fit_method
    def fit_masked(self, users: Users) -> Any:
        """Do `fit_transform` on users that `read` has returned."""
        return self._fit_transform(users)

    def transform_masked(self, users: Users) -> Any:
        """Do `transform` on users that `read` has returned."""
        return self._as_fitted()._transform(users)

    def split_features(self, posts: ArrayLike | Users) -> Parts:
        """Return the features of the one user who wrote these posts, split by post and word."""
        check_is_fitted(self)
        return self._as_fitted()._split_features(self.read(posts))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the name of each feature."""
        raise NotImplementedError

    def term_weights(self, coef: np.ndarray) -> pd.Series:
        """Turn a weight for each feature into one for each term, if the features have terms."""
        return pd.Series(dtype=float)
