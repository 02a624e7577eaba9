"""Turn a model's scores on held-out users into a cut-off and a probability scale."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, ndtr

from mbtikit._training_set import Rows

_FEWEST_ROWS_A_CLASS = 5


def class_scores(scores: np.ndarray) -> np.ndarray:
    """Give a two-class model's single column of scores its other column."""
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores


def log_loss(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    losses = -log_softmax(scores, axis=1)[np.arange(len(labels)), labels]
    return float(losses @ weights / (weights.sum() or 1))


def fit_adjustment(scores: np.ndarray, rows: Rows, class_weight: Any) -> tuple[float, np.ndarray]:
    """Return `scale` and `shift` that make log-odds of ``scale * (scores - shift)``.

    The shift is zero unless `class_weight` is "auto" and there are two classes (one column).
    """
    if scores.shape[1] == 1:
        fitted = fit_cutoff(scores[:, 0], rows.labels == 1, rows.weights)
        cutoff, scale = fitted or (0.0, 1.0)
        return scale, np.array([cutoff if class_weight == "auto" else 0.0])
    weights = rows.class_weights(class_weight)
    best = minimize_scalar(
        lambda power: log_loss(scores * np.exp(power), rows.labels, weights), bounds=(-7, 4)
    )
    return float(np.exp(best.x)), np.zeros(1)


def fit_cutoff(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> tuple[float, float] | None:
    """Return the cut-off with the best macro-F1 and the log-odds per unit of score.

    Each class's scores are modelled as normal with a shared variance, because the best cut-off
    on the scores themselves is mostly noise at a few hundred users. Returns None where there
    are too few scores to tell.
    """
    sides = [~positive, positive]
    if min(side.sum() for side in sides) < _FEWEST_ROWS_A_CLASS or np.ptp(scores) < 1e-6:
        return None
    low, high = (np.average(scores[side], weights=weights[side]) for side in sides)
    spread = np.sqrt(np.average((scores - np.where(positive, high, low)) ** 2, weights=weights))
    spread = max(spread, abs(high - low) / 6)
    share = np.average(positive, weights=weights)
    # Scores no better than chance keep their direction, but with next to no confidence.
    gap, mean = max(high - low, spread / 50), np.average(scores, weights=weights)
    low, high = mean - share * gap, mean + (1 - share) * gap
    cutoffs = np.linspace(low - 3 * spread, high + 3 * spread, 801)
    hits = share * ndtr((high - cutoffs) / spread)
    rejections = (1 - share) * ndtr((cutoffs - low) / spread)
    errors = 1 - hits - rejections
    f1 = hits / (2 * hits + errors) + rejections / (2 * rejections + errors)
    return float(cutoffs[f1.argmax()]), float(gap / spread**2)
