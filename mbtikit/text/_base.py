"""The bases of the transformers and of the models that read users."""

from operator import length_hint
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.calibration import Assessment, Calibration, Scores
from mbtikit._core.estimator import Estimator, fit_method
from mbtikit._core.messages import progress_bar
from mbtikit._core.sklearn_bases import TransformerMixin
from mbtikit._core.users import BYTES_PER_CHUNK, Users, UsersLike, user_chunks
from mbtikit.text._masking import Mask, read_users
from mbtikit.text._scripts import is_legible, readable

#: Stands for a post as a whole, where a feature belongs to none of its words.
WHOLE_POST = "<whole post>"

Container = Literal["default", "pandas", "polars"] | None


class Parts(NamedTuple):
    """Row ``i`` of `pieces` comes from ``words[i]`` in post ``posts[i]``.

    The rows add up to `features`, so ``pieces @ coef`` shares a linear score out exactly.
    """

    features: np.ndarray
    posts: np.ndarray
    words: np.ndarray
    pieces: np.ndarray | sparse.csr_array


def shares_of(features: np.ndarray, counts: sparse.coo_array) -> sparse.csr_array:
    """Return a row for each stored count: its share of the feature of the term that it counts."""
    totals = np.bincount(counts.col, counts.data, len(features))
    shares = counts.data * features[counts.col].astype(np.float64) / totals[counts.col]
    rows = np.arange(len(shares) + 1)
    return sparse.csr_array((shares, counts.col, rows), (len(shares), len(features)))


def weights_by_term(weights: np.ndarray, terms: pa.Array) -> pd.Series:
    # The terms stay in Arrow, because making a str of each would take longest.
    return pd.Series(weights, pd.Index(pd.arrays.ArrowExtensionArray(terms)))


def bare(word: str) -> str:
    """Spell a word as the word features do, so that its contributions add together."""
    return (word.strip("\"'()[]*.,;:!?“”‘’…") or word).lower()


class FeatureExtractor(TransformerMixin, Estimator):
    """A transformer from users to a matrix that never looks at labels.

    A subclass writes `_fit_transform` and `_transform`, which are given masked users. Estimators
    call `fit_masked` and `transform_masked`, which ignore scikit-learn's output configuration.
    """

    mask: Mask

    def read(self, X: UsersLike) -> Users:
        """Return users X as this transformer sees them: checked, in plain typography and masked."""
        return read_users(X, self._as_fitted().mask)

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
    def fit(self, X: UsersLike, y: ArrayLike | None = None) -> Self:
        """Learn from users X; y is ignored."""
        self._fit(self.read(X))
        return self

    @fit_method
    def fit_transform(self, X: UsersLike, y: ArrayLike | None = None) -> Any:
        """Learn from users X and return a row of features for each; y is ignored."""
        return self._as_configured(self._fit_transform(self.read(X)))

    def transform(self, X: UsersLike) -> Any:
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

    def split_features(self, posts: UsersLike) -> Parts:
        """Return the features of the one user who wrote these posts, split by post and word."""
        check_is_fitted(self)
        return self._as_fitted()._split_features(self.read(posts))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the name of each feature."""
        raise NotImplementedError

    def term_weights(self, coef: np.ndarray) -> pd.Series:
        """Turn a weight for each feature into one for each term, if the features have terms."""
        return pd.Series(dtype=float)


class TextModelMixin:
    """Prediction: users become masked posts in known scripts, raw scores, and calibrated ones."""

    _bytes_per_chunk: ClassVar[int] = BYTES_PER_CHUNK
    mask: Mask
    calibration_: Calibration
    #: None in a model of format 1, which did not note them.
    scripts_: list[str] | None

    def _scores(self, users: Users) -> Scores:
        """Return the raw scores of users as `readable` gives them."""
        raise NotImplementedError

    def read(self, X: UsersLike) -> Users:
        """Return users X as this model sees them: checked, in plain typography and masked."""
        return read_users(X, self.mask)

    def readable(self: Any, X: UsersLike) -> Users:
        """Return the text that the fitted model goes by: masked, and in the scripts it knows."""
        check_is_fitted(self)
        return readable(self._as_fitted().read(X), self.scripts_)

    def assess(self: Any, X: UsersLike) -> Assessment:
        """Return the users' log-odds or scores, and how much evidence stands behind them."""
        check_is_fitted(self)
        fitted, parts = self._as_fitted(), []
        name = "predict" if getattr(self, "verbose", 0) else None
        with progress_bar(name, length_hint(X)) as bar:
            for users in map(self.readable, user_chunks(X, self._bytes_per_chunk)):
                values, evidence = fitted._scores(users)
                parts.append((values, evidence * is_legible(users, self.scripts_)))
                bar.update(len(users))
        return self.calibration_.apply(Scores(*map(np.concatenate, zip(*parts, strict=True))))
