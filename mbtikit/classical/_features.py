"""Users' features, the evidence in them, and the features on which `fit` tries a model."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

from mbtikit._core.trials import Trials
from mbtikit._core.users import Users
from mbtikit.text._base import FeatureExtractor
from mbtikit.text._masking import MASK, Mask, widest
from mbtikit.text._scripts import scripts_in
from mbtikit.text._vectorizer import PostVectorizer

type Matrix = np.ndarray | sparse.csr_array


def default_vectorizer(n_authors: int) -> PostVectorizer:
    # Rare words are noise, unless there are so few users that every word is rare.
    return PostVectorizer(min_df=min(1 + n_authors // 100, 3), mask=None)


def masking_at_least[Extractor: FeatureExtractor](extractor: Extractor, mask: Mask) -> Extractor:
    """Return a clone that gives plain matrices, and masks what either it or `mask` would."""
    extractor = clone(extractor).set_output(transform="default")
    MASK.check(f"{type(extractor).__name__}'s mask", extractor.mask)
    return extractor.set_params(mask=widest(mask, extractor.mask))


class Features(NamedTuple):
    """A row for each user, and how much of their text stands behind it."""

    matrix: Matrix
    evidence: np.ndarray

    @classmethod
    def of(cls, matrix: Matrix, sizes: Callable[[], np.ndarray]) -> Features:
        """The evidence is the distinct known terms; behind a dense row, the text's `sizes`."""
        if isinstance(matrix, np.ndarray):
            return cls(matrix, sizes() * matrix.any(axis=1))
        return cls(matrix, np.diff(matrix.indptr))


@dataclass(frozen=True, kw_only=True)
class TrainingFeatures(Users):
    """All that a classical model's `fit` makes of X without the labels, for several to share."""

    extractor: FeatureExtractor
    groups: np.ndarray
    matrix: Matrix
    scripts: list[str]

    @classmethod
    def fit(cls, extractor: FeatureExtractor, X: Users, groups: np.ndarray) -> TrainingFeatures:
        users = extractor.read(X)
        return cls(
            users.posts,
            users.offsets,
            extractor=extractor,
            groups=groups,
            matrix=extractor.fit_masked(users),
            scripts=scripts_in(users),
        )

    @functools.cached_property
    def trials(self) -> tuple[Trials, Features]:
        trials, excerpts = Trials.of(self, np.arange(len(self)))
        cut = self.extractor.transform_masked(excerpts)
        matrix = trial_matrix(self.extractor, self.matrix, cut, trials, self.groups)
        return trials, Features.of(
            matrix, lambda: np.r_[self.sizes()[trials.whole_rows], excerpts.sizes()]
        )


def trial_matrix(
    extractor: FeatureExtractor, training: Matrix, cut: Matrix, trials: Trials, groups: np.ndarray
) -> Matrix:
    """Return the trials' features as they would be if their author were new to `extractor`.

    A term that is in the vocabulary only thanks to that author would shrink the others' weights,
    and pass for evidence.
    """
    if isinstance(training, np.ndarray) or not isinstance(extractor, PostVectorizer):
        return np.vstack([training[trials.whole_rows], cut])
    n_rows, n_terms = training.shape
    rows_per_term = authors_per_term = np.bincount(training.indices, minlength=n_terms)
    if len(np.unique(groups)) < n_rows:
        by_author = sparse.csr_array((np.ones(n_rows), (groups, np.arange(n_rows)))) @ training
        authors_per_term = np.bincount(by_author.indices, minlength=n_terms)
    min_df = extractor.min_df * (1 if isinstance(extractor.min_df, Integral) else n_rows)
    is_known = rows_per_term - rows_per_term / authors_per_term >= max(min_df, 1)
    matrix = sparse.vstack([training[trials.whole_rows], cut], format="csr")
    matrix.data *= is_known[matrix.indices]
    matrix.eliminate_zeros()
    if extractor.weighting == "tfidf":
        inplace_csr_row_normalize_l2(matrix)
    return matrix
