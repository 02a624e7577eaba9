"""A label-free feature extractor, then a head. `MultiTraitWrapper` shares the first half."""

import functools
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

from mbtikit._core.calibration import Assessment, Calibration, Scores
from mbtikit._core.calibration_fit import Cutoffs, fit_calibration
from mbtikit._core.classifier import LabelClassifierMixin
from mbtikit._core.estimator import Estimator, fit_method, parameters, random_generator
from mbtikit._core.out_of_fold import CalibrationTexts
from mbtikit._core.rows import (
    ClassWeight,
    Rows,
    TraitWeight,
    base_log_odds,
    training_set,
    weights_by_trait,
)
from mbtikit._core.rules import RandomState
from mbtikit._core.users import Users, UsersLike
from mbtikit.text._base import FeatureExtractor, TextModelMixin
from mbtikit.text._masking import MASK, Mask, read_users, widest
from mbtikit.text._scripts import is_legible, scripts_in
from mbtikit.text._vectorizer import PostVectorizer

type Matrix = np.ndarray | sparse.csr_array

INNER_FOLDS = 3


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
    def of(cls, matrix: Matrix, users: Users) -> Features:
        """The evidence is the distinct known terms; behind a dense row, the text's length."""
        if isinstance(matrix, np.ndarray):
            return cls(matrix, users.sizes() * matrix.any(axis=1))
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
    def for_calibration(self) -> tuple[CalibrationTexts, Features]:
        texts = CalibrationTexts.of(self)
        cut = self.extractor.transform_masked(texts.excerpts)
        matrix = unseen_features(self.extractor, self.matrix, cut, texts, self.groups)
        return texts, Features.of(matrix, texts.as_users(self))


def unseen_features(
    extractor: FeatureExtractor,
    training: Matrix,
    cut: Matrix,
    texts: CalibrationTexts,
    groups: np.ndarray,
) -> Matrix:
    """Return the texts' features as they would be if their author were new to `extractor`.

    A term that is in the vocabulary only thanks to that author would shrink the others' weights,
    and pass for evidence.
    """
    if isinstance(training, np.ndarray) or not isinstance(extractor, PostVectorizer):
        return np.vstack([training[texts.whole_rows], cut])
    n_rows, n_terms = training.shape
    rows_per_term = authors_per_term = np.bincount(training.indices, minlength=n_terms)
    if len(np.unique(groups)) < n_rows:
        by_author = sparse.csr_array((np.ones(n_rows), (groups, np.arange(n_rows)))) @ training
        authors_per_term = np.bincount(by_author.indices, minlength=n_terms)
    min_df = extractor.min_df * (1 if isinstance(extractor.min_df, Integral) else n_rows)
    is_known = rows_per_term - rows_per_term / authors_per_term >= max(min_df, 1)
    matrix = sparse.vstack([training[texts.whole_rows], cut], format="csr")
    matrix.data *= is_known[matrix.indices]
    matrix.eliminate_zeros()
    if extractor.weighting == "tfidf":
        inplace_csr_row_normalize_l2(matrix)
    return matrix


class Head(Protocol):
    def scores(self, features: Matrix) -> np.ndarray:
        """Return (users, classes) raw scores; for two classes, one column for the second."""


@parameters
class FeatureClassifier(TextModelMixin, LabelClassifierMixin, Estimator):
    """Base of a method that is a feature extractor and a head.

    A subclass supplies `solve`, `keep_head` and `fitted_head`. It may declare the parameters
    `vectorizer` and `equalize`, which then mean what they do in `NaiveBayesClassifier`.
    """

    class_weight: ClassWeight = "auto"
    mask: Mask = "types"
    random_state: RandomState = 0
    #: Whether the head's scores are log-odds as they are. If not, they are always calibrated.
    gives_log_odds = False

    def make_extractor(self, n_authors: int) -> FeatureExtractor:
        """Return the extractor to clone and fit."""
        return getattr(self, "vectorizer", None) or default_vectorizer(n_authors)

    def solve(
        self, features: Matrix, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> Head:
        """Return a head for labels 0..k-1, which all occur. It is called for inner folds too."""
        raise NotImplementedError

    def keep_head(self, head: Any) -> None:
        """Store the head that was solved for all users, as arrays and plain data."""
        raise NotImplementedError

    def fitted_head(self) -> Head:
        """Return the head that `keep_head` stored."""
        raise NotImplementedError

    @fit_method
    def fit(
        self,
        X: UsersLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn features and a classifier from users X with labels y.

        Rows with the same value in `groups`, and identical users, stay together in inner splits.
        """
        # Features that a wrapper shares are of users who have been read already.
        users = X if isinstance(X, TrainingFeatures) else read_users(X, None)
        users, target, rows = training_set(users, self._read_target(y), sample_weight, groups)
        target = self._keep_target(target)
        rows, rng = rows.relabel(target.codes), random_generator(self.random_state)
        (class_weight,) = weights_by_trait(self.class_weight, target)

        features = (
            users
            if isinstance(users, TrainingFeatures)
            else self.training_features(users, rows.groups)
        )
        self.features_, self.scripts_ = features.extractor, features.scripts
        self._fit_head(features.matrix, rows, class_weight, rng)

        base_rate = base_log_odds(self.class_weight, target, rows.weights)
        if class_weight != "auto" and self.gives_log_odds:
            self.calibration_ = Calibration.fixed(base_rate)
            return self
        folds = []
        for train, test in rows.folds(INNER_FOLDS, rng):
            fold = self._weighted(features.matrix[train], rows.take(train), class_weight, rng)
            folds.append((test, self.solve(*fold, rng).scores))
        texts, unseen = features.for_calibration
        held_out = texts.score_out_of_fold(
            *unseen, len(base_rate), folds, self.fitted_head().scores
        )
        cutoffs: Cutoffs = "max_f1" if class_weight == "auto" else "raw_zero"
        self.calibration_ = fit_calibration(held_out, target, rows, base_rate, cutoffs)
        return self

    def _fit_head(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> None:
        self.keep_head(self.solve(*self._weighted(features, rows, class_weight, rng), rng))

    def _weighted(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> tuple[Matrix, np.ndarray, np.ndarray]:
        """Return the features, labels and weights that `solve` takes."""
        if getattr(self, "equalize", False):
            features, rows = rows.equalized(features, rng)
        return features, rows.labels, rows.class_weights(class_weight)

    def training_features(self, users: Users, groups: np.ndarray) -> TrainingFeatures:
        """Do the part of `fit` that needs no labels. Clones take the result in place of X."""
        self._check_params()
        extractor = masking_at_least(self.make_extractor(len(np.unique(groups))), self.mask)
        return TrainingFeatures.fit(extractor, users, groups)

    def read(self, X: UsersLike) -> Users:
        return self.features_.read(X)

    def extract(self, X: UsersLike) -> Features:
        """Return what `assess` takes in place of X, in any model with the same `features_`."""
        users = self.readable(X)
        matrix, evidence = Features.of(self.features_.transform_masked(users), users)
        return Features(matrix, evidence * is_legible(users, self.scripts_))

    def assess(self, X: UsersLike | Features) -> Assessment:
        """Return the users' log-odds, and how much evidence stands behind them."""
        if isinstance(X, Features):
            return self.calibration_.apply(Scores(self.fitted_head().scores(X.matrix), X.evidence))
        return super().assess(X)

    def _scores(self, users: Users) -> Scores:
        matrix, evidence = Features.of(self.features_.transform_masked(users), users)
        return Scores(self.fitted_head().scores(matrix), evidence)
