"""How `MultiTraitWrapper` reads scores from a classifier that it knows nothing about."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from mbtikit._core.classifier import BARELY, Classifier
from mbtikit.classical._base import ClassicalClassifier
from mbtikit.meta._nesting import steps_and_last


class MarginReader:
    """Reads fitted members' scores for one X, running each transformer they share only once."""

    def __init__(self, X: Any) -> None:
        self._X = X
        self._outputs: dict[tuple[int, int], Any] = {}

    def margins(self, member: Any) -> np.ndarray:
        """Return log-odds, or else decision scores, positive just where `member` predicts 1."""
        steps, member = steps_and_last(member)
        X = self._X
        for step in steps:
            X = self._transform(step, X)
        if isinstance(member, ClassicalClassifier):
            scores = member._head_scores(self._transform(member.features_, X))
        elif isinstance(member, Classifier):
            scores = member._class_scores(X)
        else:
            return _foreign_margins(member, X)
        return scores[:, 1] - scores[:, 0]

    def _transform(self, step: Any, X: Any) -> Any:
        key = id(step), id(X)
        if key not in self._outputs:
            self._outputs[key] = step.transform(X)
        return self._outputs[key]


def _foreign_margins(member: Any, X: Any) -> np.ndarray:
    predicted = np.asarray(member.predict(X)) == 1
    method, cutoff = _response_and_cutoff(member)
    if method is None:
        return np.where(predicted, 1.0, -1.0)
    response = np.asarray(getattr(member, method)(X), dtype=np.float64)
    if method == "predict_proba":
        response = logit(np.clip(response[:, 1], 1e-15, 1 - 1e-15))
        cutoff = logit(np.clip(cutoff, 1e-15, 1 - 1e-15))
    # `predict` has the last word, since it may follow a rule that we cannot see.
    return np.where(
        predicted, np.maximum(response - cutoff, BARELY), np.minimum(response - cutoff, -BARELY)
    )


def _response_and_cutoff(member: Any) -> tuple[str | None, float]:
    method = next((m for m in ("predict_proba", "decision_function") if hasattr(member, m)), None)
    cutoff = "auto"
    if isinstance(member, TunedThresholdClassifierCV | FixedThresholdClassifier):
        method = method if member.response_method == "auto" else member.response_method
        cutoff = getattr(member, "best_threshold_", getattr(member, "threshold", cutoff))
    if cutoff == "auto":
        return method, 0.5 if method == "predict_proba" else 0.0
    return method, float(cutoff)
