"""Any model's score for each two-sided question: log-odds if it has any."""

import warnings

import numpy as np
from sklearn.base import BaseEstimator

from mbtikit._core.calibration import Assessment
from mbtikit._core.classifier import CERTAIN, NoEvidenceWarning
from mbtikit.meta._member_scores import MemberReader, log_odds
from mbtikit.meta._questions import has_output_per_side, target_of


def side_scores(predictor: BaseEstimator, X: object) -> np.ndarray:
    """Return (users, sides) scores, positive for the first side, or a regressor's outputs."""
    if has_output_per_side(predictor):
        return assess_sides(predictor, X).outputs
    with warnings.catch_warnings(action="ignore", category=NoEvidenceWarning):
        return _from_rival_classes(predictor, X)


def assess_sides(predictor: BaseEstimator, X: object) -> Assessment:
    """Return the `side_scores`, and the evidence behind them; 1 if the model does not say."""
    if not has_output_per_side(predictor):
        scores = side_scores(predictor, X)
        says = hasattr(predictor, "assess")
        evidence = predictor.assess(X).evidence if says else np.ones(len(scores))
        return Assessment(scores, evidence, np.ones_like(scores))
    target, found = target_of(predictor), MemberReader(X).assess(predictor)
    for trait, position in target.constant_answers().items() if target.has_traits else ():
        found.outputs[:, trait] = CERTAIN if position else -CERTAIN
    return found


def first_sides(predictor: BaseEstimator, X: object, scores: np.ndarray) -> np.ndarray:
    """Say where the model answers one user with the first side, as its `predict` does."""
    target = target_of(predictor)
    if target.kind == "scores":
        return scores > predictor.calibration_.prior
    if has_output_per_side(predictor):
        return scores > 0
    with warnings.catch_warnings(action="ignore", category=NoEvidenceWarning):
        chosen = target.classes == predictor.predict(X)[0]
    return target.profiles[chosen][0] == 1 if target.has_traits else chosen


def _from_rival_classes(classifier: BaseEstimator, X: object) -> np.ndarray:
    target = target_of(classifier)
    if hasattr(classifier, "predict_proba"):
        shares = classifier.predict_proba(X)
        return log_odds(shares @ target.profiles if target.has_traits else shares)
    if hasattr(classifier, "decision_function") and len(target.classes) > 2:
        scores = classifier.decision_function(X)
    else:
        scores = np.where(classifier.predict(X)[:, None] == target.classes, 0.5, -0.5)
    if not target.has_traits:
        return scores
    # A letter scores as its best type does, and an absent letter as the worst type.
    worst = scores.min(axis=1)[:, None, None]
    first, second = (
        np.where(target.profiles == side, scores[..., None], worst).max(axis=1) for side in (1, 0)
    )
    return first - second
