"""From scores to labels: what all classifiers, and all four-trait models, share."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import f1_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.estimator import Estimator
from mbtikit._core.target import TYPES, TYPES_HINT, Target, letters_of, poles_of, types_hint
from mbtikit.metrics import trait_f1_score

# Log-odds that stand for certainty, and the least that still name a side.
CERTAIN = 50.0
BARELY = 1e-9


class Classifier(ClassifierMixin, Estimator):
    """A classifier whose answers all derive from one score for each class."""

    def _class_scores(self, X: Any) -> np.ndarray:
        """Return log-probabilities, up to a constant a row, in the order of `classes_`."""
        raise NotImplementedError

    def _has_probabilities(self) -> bool:
        return True

    def _integer_types(self) -> Sequence[str] | None:
        return None

    def _store_classes(self, target: Target) -> None:
        self.classes_ = target.classes
        # The classes of which some row weighs anything.
        self._head_classes = np.unique(target.codes)
        self._class_types = target.class_types
        self._types_guessed = target.guessed

    def predict(self, X: Any) -> np.ndarray:
        """Return each user's most probable label, spelt as in the y given to `fit`."""
        check_is_fitted(self)
        return self.classes_[self._probabilities(X).argmax(axis=1)]

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each user's probability of each label in `classes_`."""
        check_is_fitted(self)
        return self._probabilities(X)

    def _probabilities(self, X: Any) -> np.ndarray:
        return softmax(self._class_scores(X).astype(np.float64), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the traits' mean macro-F1 if the labels are types, else plain macro-F1."""
        predicted = self.predict(X)
        if self._class_types is None:
            return float(f1_score(y, predicted, average="macro", sample_weight=sample_weight))
        types = self._integer_types()
        return trait_f1_score(y, predicted, sample_weight=sample_weight, types=types)


class TraitClassifier(Classifier):
    """A classifier that scores four independent traits if the labels are types, else the labels."""

    types: Sequence[str] | None

    def _trait_margins(self, X: Any) -> np.ndarray:
        """Return (n, 4) scores, positive for E, S, T and J: log-odds if there are any."""
        raise NotImplementedError

    def _label_scores(self, X: Any) -> np.ndarray:
        """Return `_class_scores` from one head over the labels."""
        raise NotImplementedError

    def _wants_traits(self) -> bool:
        return True

    def _choose_heads(self, target: Target) -> None:
        self._has_trait_heads = target.class_types is not None and self._wants_traits()
        self._constant_poles = target.constant_poles() if self._has_trait_heads else {}
        if not self._has_trait_heads:
            target.require_two_classes()
        is_ranks = target.class_types is None and target.classes.dtype.kind != "U"
        if is_ranks and len(target.classes) > 2 and self._wants_traits():
            warnings.warn(
                f"y holds {len(target.classes)} integer labels, so one head is fitted. If they "
                f"stand for MBTI types, four trait heads do better. {TYPES_HINT}",
                stacklevel=2,
            )

    def _integer_types(self) -> Sequence[str] | None:
        return TYPES if self._types_guessed else self.types

    def _decisive_margins(self, X: Any) -> np.ndarray:
        # Without exact ties, the letters and the most probable type cannot disagree.
        margins = np.clip(self._trait_margins(X).astype(np.float64), -CERTAIN, CERTAIN)
        for trait, pole in self._constant_poles.items():
            margins[:, trait] = CERTAIN if pole else -CERTAIN
        return np.where(margins > 0, np.maximum(margins, BARELY), np.minimum(margins, -BARELY))

    def _class_scores(self, X: Any) -> np.ndarray:
        if self._class_types is None or not self._has_trait_heads:
            return self._without_weightless(self._label_scores(X))
        signs = poles_of(self._class_types) - 0.5
        return self._without_weightless(self._decisive_margins(X) @ signs.T)

    def _without_weightless(self, scores: np.ndarray) -> np.ndarray:
        if len(self._head_classes) < len(self.classes_):
            weightless = np.setdiff1d(np.arange(len(self.classes_)), self._head_classes)
            scores[:, weightless] = scores.min(axis=1, keepdims=True) - CERTAIN
        return scores

    def _named_margins(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self._class_types is None or self._types_guessed:
            raise ValueError(
                f"This model cannot name trait letters: its labels ({self.classes_[:3].tolist()}"
                f"...) are not known to be MBTI types.{types_hint(self.classes_)}"
            )
        if not self._has_trait_heads:
            raise ValueError("This model has one head over whole types, and none for the traits.")
        return self._decisive_margins(X)

    def predict_traits(self, X: Any) -> np.ndarray:
        """Return (n_users, 4) letters. They may spell a type that training lacked."""
        return letters_of(self._named_margins(X) > 0)

    @available_if(lambda self: self._has_probabilities())
    def predict_trait_proba(self, X: Any) -> np.ndarray:
        """Return (n_users, 4) probabilities: P(E), P(S), P(T) and P(J)."""
        return expit(self._named_margins(X))
