"""A label-free feature extractor, then a head. `MultiTraitWrapper` shares the first half."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from mbtikit._core import rules
from mbtikit._core.classifier import Classifier
from mbtikit._core.estimator import fit_method
from mbtikit._core.rows import Rows, check_rows, weights_by_code
from mbtikit._core.target import Target
from mbtikit._core.users import Users, check_users, user_chunks
from mbtikit.text._base import FeatureExtractor, MasksText
from mbtikit.text._vectorizer import PostVectorizer

_MASKS_BY_REACH = (None, "types", "jargon")
VECTORIZER = rules.instance_of("a PostVectorizer", PostVectorizer) | rules.NONE


def default_vectorizer(n_users: int) -> PostVectorizer:
    # Rare words are noise, unless there are so few users that every word is rare.
    return PostVectorizer(min_df=min(1 + n_users // 100, 3), mask=None)


def masking_at_least(extractor: FeatureExtractor, mask: str | None) -> FeatureExtractor:
    """Return a clone that gives plain matrices, and masks what either it or `mask` would."""
    extractor = clone(extractor).set_output(transform="default")
    extractor._check_params()
    return extractor.set_params(mask=max(mask, extractor.mask, key=_MASKS_BY_REACH.index))


class ClassicalClassifier(Classifier, MasksText):
    _rules = {"class_weight": rules.CLASS_WEIGHT}
    class_weight: Any
    vectorizer: PostVectorizer | None

    def _extractor(self, n_users: int) -> FeatureExtractor:
        """Return the extractor to clone and fit."""
        return self.vectorizer or default_vectorizer(n_users)

    def _fit_head(self, features: Any, rows: Rows, class_weight: Any) -> None:
        """Fit on labels 0..k-1, which all occur; a `class_weight` dict has those as keys."""
        raise NotImplementedError

    def _head_scores(self, features: Any) -> np.ndarray:
        """Return (n_users, k) log-probabilities, up to a constant a row."""
        raise NotImplementedError

    @fit_method
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn features and a classifier from users X with labels y.

        Rows with the same value in `groups` stay together in any inner split.
        """
        users, target = check_users(X), Target.read(y)
        rows, kept = check_rows(len(users), target, sample_weight, groups)
        target = target.take(kept)
        target.require_two_classes()
        self.features_, features = self._extract(users.take(kept))
        self._fit_on_features(features, target, rows)
        return self

    def _extract(self, users: Users) -> tuple[FeatureExtractor, Any]:
        extractor = masking_at_least(self._extractor(len(users)), self.mask)
        return extractor, extractor.fit_transform(users)

    def _fit_on_features(self, features: Any, target: Target, rows: Rows) -> None:
        # A class whose rows all weigh nothing stays in classes_, but the head never sees it.
        self._store_classes(target)
        labels = np.searchsorted(self._head_classes, rows.labels)
        class_weight = weights_by_code(self.class_weight, target.classes[self._head_classes])
        self._fit_head(features, rows.relabel(labels), class_weight)

    def _class_scores(self, X: Any) -> np.ndarray:
        parts = [self._head_scores(self.features_.transform(chunk)) for chunk in user_chunks(X)]
        scores = np.full((sum(map(len, parts)), len(self.classes_)), -np.inf)
        scores[:, self._head_classes] = np.concatenate(parts)
        return scores
