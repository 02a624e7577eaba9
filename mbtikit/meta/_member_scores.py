"""Read any fitted model's score for each two-class output: log-odds, if it has any."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from mbtikit._core.calibration import Assessment
from mbtikit._core.classifier import BARELY, CERTAIN, NoEvidenceWarning
from mbtikit.meta._nesting import has_binary_outputs, target_of, unwrap

_LEAST_PROBABILITY = 1e-15


class MemberReader:
    """Assesses one X with fitted members, running each transformer that they share only once."""

    def __init__(self, X: object) -> None:
        self._X = X
        self._outputs: dict[tuple[int, int], object] = {}

    def assess(self, member: BaseEstimator) -> Assessment:
        """Return log-odds or decision scores, positive where the member predicts its last class.

        Another library's classifier does not say what it recognised, so its evidence is 1.
        """
        steps, last = unwrap(member)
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


def _log_odds(probabilities: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def _foreign_margins(member: BaseEstimator, X: object) -> np.ndarray:
    """Return how far above its own cut-off another library's two-class model scores each row."""
    predicted = np.asarray(member.predict(X)) == member.classes_[-1]
    method = next((m for m in ("predict_proba", "decision_function") if hasattr(member, m)), None)
    if method is None:
        return np.where(predicted, 1.0, -1.0)
    cutoff: Any = "auto"
    if isinstance(member, TunedThresholdClassifierCV | FixedThresholdClassifier):
        method = method if member.response_method == "auto" else member.response_method
        cutoff = getattr(member, "best_threshold_", getattr(member, "threshold", cutoff))
    response = np.asarray(getattr(member, method)(X), dtype=np.float64)
    if method == "predict_proba":
        margins = _log_odds(response[:, 1]) - _log_odds(0.5 if cutoff == "auto" else float(cutoff))
    else:
        margins = response - (0.0 if cutoff == "auto" else float(cutoff))
    # `predict` has the last word, since it may follow a rule that we cannot see.
    return np.where(predicted, np.maximum(margins, BARELY), np.minimum(margins, -BARELY))


def assess_binary(predictor: BaseEstimator, X: object, *, with_evidence: bool = True) -> Assessment:
    """Return a score for each of the `binary_outputs`, and the evidence; 1 if that is unknown.

    A model of rival classes has to read X again for its evidence, so that can be skipped.
    """
    if has_binary_outputs(predictor):
        target, found = target_of(predictor), MemberReader(X).assess(predictor)
        for trait, position in target.constant_answers().items() if target.has_traits else ():
            found.outputs[:, trait] = CERTAIN if position else -CERTAIN
        return found
    with warnings.catch_warnings(action="ignore", category=NoEvidenceWarning):
        scores = _from_rival_classes(predictor, X)
    asks = with_evidence and hasattr(predictor, "assess")
    evidence = predictor.assess(X).evidence if asks else np.ones(len(scores))
    return Assessment(scores, evidence, np.ones_like(scores))


def _from_rival_classes(classifier: BaseEstimator, X: object) -> np.ndarray:
    target = target_of(classifier)
    if hasattr(classifier, "predict_proba"):
        shares = classifier.predict_proba(X)
        return _log_odds(shares @ target.profiles if target.has_traits else shares)
    if hasattr(classifier, "decision_function") and len(target.classes) > 2:
        scores = classifier.decision_function(X)
    else:
        scores = np.where(classifier.predict(X)[:, None] == target.classes, 0.5, -0.5)
    if not target.has_traits:
        return scores
    # A letter scores as its best type does, and an absent letter as the worst type.
    worst = scores.min(axis=1)[:, None, None]
    first, second = (
        np.where(target.profiles == at, scores[..., None], worst).max(axis=1) for at in (1, 0)
    )
    return first - second
