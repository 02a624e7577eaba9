"""When an answer is too weak to state, and the words for how sure it is."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import BaseEstimator

from mbtikit._core.mbti import TRAITS

TOO_LITTLE_TEXT = "Too little readable text for an answer"
WORTH = "This is a guess from wording, not a test, and it is often wrong."
_UNDECIDED_BELOW = 0.55
_SURENESS = {0.9: "very likely", 0.7: "likely", _UNDECIDED_BELOW: "leaning"}
# For users of 50 posts, this is about one short sentence.
_LEAST_SHARE_OF_USUAL_EVIDENCE = 0.01


def is_undecided(probability: np.ndarray | float) -> np.ndarray | bool:
    """Say whether an answer of this probability, as it is printed, is about a toss of a coin."""
    return np.round(probability, 2) < _UNDECIDED_BELOW


def sureness(probability: float) -> str:
    shown = np.round(probability, 2)
    return next((word for least, word in _SURENESS.items() if shown >= least), "undecided")


def has_enough_text(predictor: BaseEstimator, evidence: np.ndarray) -> np.ndarray:
    """Say who wrote enough for an answer, going by what the model's training users wrote."""
    parts = [predictor, *getattr(predictor, "estimators_", [])]
    tried = [part.calibration_.evidence for part in parts if hasattr(part, "calibration_")]
    usual = min((amounts[-1] for amounts in tried if len(amounts)), default=0)
    return evidence > _LEAST_SHARE_OF_USUAL_EVIDENCE * usual


def type_with_doubts(letters: Sequence[str], probabilities: Sequence[float] | np.ndarray) -> str:
    """Spell the type, and name the traits that could as well have the other letter."""
    undecided = [
        "/".join(trait)
        for trait, probability in zip(TRAITS, probabilities, strict=True)
        if is_undecided(probability)
    ]
    return "".join(letters) + (f" (undecided: {', '.join(undecided)})" if undecided else "")
