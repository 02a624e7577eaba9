"""How `MultiTraitWrapper` reads scores from two-class members that it knows nothing about."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from mbtikit._core.calibration import Assessment
from mbtikit._core.classifier import BARELY
from mbtikit.meta._nesting import steps_and_last

_LEAST_PROBABILITY = 1e-15


class MemberReader:
    """Assesses one X with fitted members, running each transformer that they share only once."""

    def __init__(self, X: object) -> None:
        self._X = X
        self._outputs: dict[tuple[int, int], object] = {}

    def assess(self, member: BaseEstimator) -> Assessment:
        """Give log-odds, or else decision scores, positive just where it predicts its last class.

        Another library's classifier does not say what it recognised, so its evidence is 1.
        """
        steps, last = steps_and_last(member)
        X = self._X
        for step in steps:
            X = self._once(step, step.transform, X)
        if hasattr(last, "extract"):
            X = self._once(last.features_, last.extract, X)
        if hasattr(last, "assess"):
            return last.assess(X)
        margins = _foreign_margins(last, X)[:, None]
        return Assessment(margins, np.ones(len(margins)), np.ones_like(margins))

    def _once(self, owner: object, transform: Callable[[Any], object], X: object) -> object:
        key = id(owner), id(X)
        if key not in self._outputs:
            self._outputs[key] = transform(X)
        return self._outputs[key]


def log_odds(probabilities: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def _foreign_margins(member: BaseEstimator, X: object) -> np.ndarray:
    predicted = np.asarray(member.predict(X)) == member.classes_[-1]
    method, cutoff = _response_and_cutoff(member)
    if method is None:
        return np.where(predicted, 1.0, -1.0)
    response = np.asarray(getattr(member, method)(X), dtype=np.float64)
    if method == "predict_proba":
        margins = log_odds(response[:, 1]) - log_odds(cutoff)
    else:
        margins = response - cutoff
    # `predict` has the last word, since it may follow a rule that we cannot see.
    return np.where(predicted, np.maximum(margins, BARELY), np.minimum(margins, -BARELY))


def _response_and_cutoff(member: BaseEstimator) -> tuple[str | None, float]:
    method = next((m for m in ("predict_proba", "decision_function") if hasattr(member, m)), None)
    cutoff = "auto"
    if isinstance(member, TunedThresholdClassifierCV | FixedThresholdClassifier):
        method = method if member.response_method == "auto" else member.response_method
        cutoff = getattr(member, "best_threshold_", getattr(member, "threshold", cutoff))
    if cutoff == "auto":
        return method, 0.5 if method == "predict_proba" else 0.0
    return method, float(cutoff)
