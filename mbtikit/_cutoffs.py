"""Turn held-out scores of a two-class model into a cut-off and a probability scale."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

_FEWEST_ROWS_A_CLASS = 5


def fit_cutoff(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> tuple[float, float] | None:
    """Return the cut-off with the best macro-F1 and the log-odds per unit of score.

    Each class's scores are modelled as normal with a shared variance, because the best cut-off
    on the scores themselves is mostly noise at a few hundred users. Returns None where there
    are too few scores to tell, or they are no better than chance.
    """
    sides = [~positive, positive]
    if min(side.sum() for side in sides) < _FEWEST_ROWS_A_CLASS:
        return None
    low, high = (np.average(scores[side], weights=weights[side]) for side in sides)
    spread = np.sqrt(np.average((scores - np.where(positive, high, low)) ** 2, weights=weights))
    if high <= low:
        return None
    spread = max(spread, (high - low) / 6)
    share = np.average(positive, weights=weights)
    cutoffs = np.linspace(low - 3 * spread, high + 3 * spread, 801)
    hits = share * ndtr((high - cutoffs) / spread)
    rejections = (1 - share) * ndtr((cutoffs - low) / spread)
    errors = 1 - hits - rejections
    f1 = hits / (2 * hits + errors) + rejections / (2 * rejections + errors)
    return float(cutoffs[f1.argmax()]), float((high - low) / spread**2)
