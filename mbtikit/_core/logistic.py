"""A linear model's weights; logistic regression, and the search for its strength."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from mbtikit._core.calibration_fit import log_loss
from mbtikit._core.classifier import class_scores
from mbtikit._core.rows import Rows


class Linear(NamedTuple):
    """As in scikit-learn, two classes share one row, which is positive for the second."""

    coef: np.ndarray
    intercept: np.ndarray

    def scores(self, features: np.ndarray | sparse.csr_array) -> np.ndarray:
        return features @ self.coef.T + self.intercept


def fit_logistic(features: np.ndarray, rows: Rows, C: float, **options: object) -> Linear:
    """Fit with the rows' weights and an L2 penalty of inverse strength C."""
    model = LogisticRegression(alpha=1 / C, max_iter=1000, **options)
    model.fit(features, rows.labels, rows.weights)
    return Linear(model.coef_, model.intercept_)


def best_C(
    solve: Callable[[np.ndarray, Rows, float], Linear],
    features: np.ndarray,
    rows: Rows,
    candidates: Sequence[float],
    folds: list[tuple[np.ndarray, np.ndarray]],
) -> float:
    """Return the one of the ascending `candidates` with the lowest held-out loss."""
    # The ramp breaks a tie, as when there are too few users for folds, towards the last.
    losses = np.linspace(1e-9, 0, len(candidates))
    for train, test in folds:
        for index, C in enumerate(candidates):
            scores = solve(features[train], rows.take(train), C).scores(features[test])
            losses[index] += log_loss(class_scores(scores), rows.labels[test], rows.weights[test])
    return candidates[int(losses.argmin())]
