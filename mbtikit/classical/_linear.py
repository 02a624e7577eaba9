"""Heads that are one weight for each class and feature."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mbtikit._cutoffs import class_scores, fit_adjustment
from mbtikit._training_set import Rows
from mbtikit.classical._base import ClassicalClassifier

# Takes features, rows and their weights; returns coefficients and intercepts.
Solver = Callable[[Any, Rows, np.ndarray], tuple[np.ndarray, np.ndarray]]

_CALIBRATION_FOLDS = 3


class LinearClassifier(ClassicalClassifier):
    """As in scikit-learn, two classes share one row of `coef_`, positive for the second."""

    coef_: np.ndarray
    intercept_: np.ndarray

    def _head_scores(self, features: Any) -> np.ndarray:
        return class_scores(features @ self.coef_.T + self.intercept_)

    def _fit_calibrated(
        self, solve: Solver, features: Any, rows: Rows, class_weight: Any, rng: np.random.Generator
    ) -> None:
        """Solve, then rescale to log-odds, and move the cut-off, by out-of-fold scores."""
        coef, intercept = solve(features, rows, rows.class_weights(class_weight))
        scale, shift = 1.0, np.zeros(1)
        if folds := rows.folds(_CALIBRATION_FOLDS, rng):
            scores = []
            for train, test in folds:
                part = rows.take(train)
                weight, bias = solve(features[train], part, part.class_weights(class_weight))
                scores.append(features[test] @ weight.T + bias)
            tested = rows.take(np.concatenate([test for _, test in folds]))
            scale, shift = fit_adjustment(np.concatenate(scores), tested, class_weight)
        self.coef_, self.intercept_ = scale * coef, scale * (intercept - shift)
