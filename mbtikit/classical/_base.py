"""A label-free feature extractor, then a head. `MultiTraitWrapper` shares the first half."""

from collections.abc import Callable
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from mbtikit._core import rules
from mbtikit._core.calibration import Assessment, Calibration, Scores
from mbtikit._core.calibration_fit import Cutoffs, fit_calibration
from mbtikit._core.class_weights import ClassWeight, TraitWeight, prior_log_odds, weights_by_trait
from mbtikit._core.classifier import Classifier
from mbtikit._core.estimator import RandomState, fit_method, random_generator
from mbtikit._core.rows import Rows, training_set
from mbtikit._core.users import Users, UsersLike
from mbtikit.classical._features import (
    Features,
    Matrix,
    TrainingFeatures,
    default_vectorizer,
    masking_at_least,
)
from mbtikit.text._base import FeatureExtractor
from mbtikit.text._masking.reading import read_users
from mbtikit.text._model import TextModel
from mbtikit.text._scripts import is_legible
from mbtikit.text._vectorizer import PostVectorizer

VECTORIZER = rules.instance_of("a PostVectorizer", PostVectorizer) | rules.NONE
INNER_FOLDS = 3


class Head(Protocol):
    def scores(self, features: Matrix) -> np.ndarray:
        """Return (users, classes) raw scores; for two classes, one column for the second."""


class ClassicalClassifier(Classifier, TextModel):
    """A subclass fits a head on labels 0..k-1, which all occur."""

    _rules = {"class_weight": rules.CLASS_WEIGHT, "random_state": rules.RANDOM_STATE}
    class_weight: ClassWeight
    random_state: RandomState
    vectorizer: PostVectorizer | None

    def _extractor(self, n_authors: int) -> FeatureExtractor:
        """Return the extractor to clone and fit."""
        return self.vectorizer or default_vectorizer(n_authors)

    def _solve(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> Head:
        raise NotImplementedError

    def _fit_head(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> None:
        """Store, as plain data, what `_solve` gives for all the rows."""
        raise NotImplementedError

    def _head(self) -> Head:
        """Return the head that `_fit_head` stored."""
        raise NotImplementedError

    def _gives_log_odds(self) -> bool:
        return True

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
        # Shared features stand for users who are checked already, and grouped with their copies.
        given = X if isinstance(X, TrainingFeatures) else read_users(X, None)
        given, target, rows = training_set(given, self._read_target(y), sample_weight, groups)
        target = self._keep_target(target)
        rows, rng = rows.relabel(target.codes), random_generator(self.random_state)
        (class_weight,) = weights_by_trait(self.class_weight, target)
        features = self._keep_features(
            given
            if isinstance(given, TrainingFeatures)
            else self.training_features(given, rows.groups)
        )
        self._fit_head(features.matrix, rows, class_weight, rng)
        prior = prior_log_odds(self.class_weight, target, rows.weights)
        if class_weight != "auto" and self._gives_log_odds():
            self.calibration_ = Calibration.fixed(prior)
            return self
        trials, (matrix, evidence) = features.trials

        def on_trials(head: Head) -> Callable[[np.ndarray], Scores]:
            return lambda chosen: Scores(head.scores(matrix[chosen]), evidence[chosen])

        folds = [
            (
                test,
                on_trials(self._solve(features.matrix[train], rows.take(train), class_weight, rng)),
            )
            for train, test in rows.folds(INNER_FOLDS, rng)
        ]
        scores = trials.score(on_trials(self._head()), folds)
        cutoffs: Cutoffs = "best" if class_weight == "auto" else "own"
        self.calibration_ = fit_calibration(trials, scores, target, rows, prior, cutoffs)
        return self

    def training_features(self, users: Users, groups: np.ndarray) -> TrainingFeatures:
        """Do the part of `fit` that needs no labels. Clones take the result in place of X."""
        self._check_params()
        extractor = masking_at_least(self._extractor(len(np.unique(groups))), self.mask)
        return TrainingFeatures.fit(extractor, users, groups)

    def _keep_features(self, features: TrainingFeatures) -> TrainingFeatures:
        self.features_, self.scripts_ = features.extractor, features.scripts
        return features

    def read(self, X: UsersLike) -> Users:
        return self.features_.read(X)

    def extract(self, X: UsersLike) -> Features:
        """Return what `assess` takes in place of X, in any model with the same `features_`."""
        users = self.readable(X)
        matrix, evidence = self._features(users)
        return Features(matrix, evidence * is_legible(users, self.scripts_))

    def assess(self, X: UsersLike | Features) -> Assessment:
        """Return the users' log-odds, and how much evidence stands behind them."""
        if isinstance(X, Features):
            return self.calibration_.apply(self._head_scores(X))
        return super().assess(X)

    def _features(self, users: Users) -> Features:
        return Features.of(self.features_.transform_masked(users), users.sizes)

    def _head_scores(self, features: Features) -> Scores:
        return Scores(self._head().scores(features.matrix), features.evidence)

    def _scores(self, users: Users) -> Scores:
        return self._head_scores(self._features(users))
