"""Turn a model's scores on held-out users into a cut-off and a probability scale."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, ndtr

from mbtikit._core.rows import Rows

_INNER_FOLDS = 3
_FEWEST_ROWS_PER_CLASS = 5


def class_scores(scores: np.ndarray) -> np.ndarray:
    """Give a two-class model's single column of scores its other column."""
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores


def log_loss(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    losses = -log_softmax(scores, axis=1)[np.arange(len(labels)), labels]
    return float(losses @ weights / (weights.sum() or 1))


def fit_adjustment(
    score_fold: Callable[[np.ndarray, np.ndarray], np.ndarray],
    rows: Rows,
    rng: np.random.Generator,
    *,
    tune: bool,
) -> tuple[float, float]:
    """Return the `scale` and `cutoff` that make log-odds of ``scale * (scores - cutoff)``.

    ``score_fold(train, test)`` fits on some rows and scores others: one column for two classes.
    The cut-off is zero unless `tune` is set and there are two classes.
    """
    if not (folds := rows.folds(_INNER_FOLDS, rng)):
        return 1.0, 0.0
    scores = np.concatenate([score_fold(train, test) for train, test in folds])
    tested = rows.take(np.concatenate([test for _, test in folds]))
    if scores.shape[1] == 1:
        cutoff, scale, _ = fit_separation(scores[:, 0], tested.labels == 1, tested.weights)
        return scale, cutoff if tune else 0.0
    weights = tested.class_weights("balanced" if tune else None)
    best = minimize_scalar(
        lambda power: log_loss(scores * np.exp(power), tested.labels, weights), bounds=(-7, 4)
    )
    return float(np.exp(best.x)), 0.0


class Separation(NamedTuple):
    """How scores tell two classes apart: by ``scale * (score - midpoint)`` log-odds."""

    cutoff: float
    scale: float
    midpoint: float


def fit_separation(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray, default_scale: float = 1.0
) -> Separation:
    """Find the cut-off with the best macro-F1, and what a unit of score is worth.

    Each class's scores are modelled as normal with a shared variance, because the best cut-off
    on the scores themselves is mostly noise at a few hundred users. Too few scores to tell leave
    the cut-off at zero.
    """
    sides = [~positive, positive]
    if min(side.sum() for side in sides) < _FEWEST_ROWS_PER_CLASS or np.ptp(scores) < 1e-6:
        return Separation(0.0, default_scale, 0.0)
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
    return Separation(*map(float, [cutoffs[f1.argmax()], gap / spread**2, (low + high) / 2]))
