"""Heads that are one weight for each class and feature."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mbtikit._core.calibration import class_scores, fit_adjustment
from mbtikit._core.rows import Rows
from mbtikit.classical._base import ClassicalClassifier


class Linear(NamedTuple):
    """As in scikit-learn, two classes share one row, which is positive for the second."""

    coef: np.ndarray
    intercept: np.ndarray

    def scores(self, features: Any) -> np.ndarray:
        return features @ self.coef.T + self.intercept


class LinearClassifier(ClassicalClassifier):
    coef_: np.ndarray
    intercept_: np.ndarray

    def _head_scores(self, features: Any) -> np.ndarray:
        return class_scores(Linear(self.coef_, self.intercept_).scores(features))

    def _fit_linear(
        self,
        solve: Callable[[Any, Rows], Linear],
        features: Any,
        rows: Rows,
        rng: np.random.Generator,
        *,
        calibrate: bool,
    ) -> None:
        model = solve(features, rows)
        self._adjustment = (1.0, 0.0)
        if calibrate:
            self._adjustment = fit_adjustment(
                lambda train, test: solve(features[train], rows.take(train)).scores(features[test]),
                rows,
                rng,
                tune=self.class_weight == "auto",
            )
        self._store(model)

    def _store(self, model: Linear) -> None:
        scale, cutoff = self._adjustment
        self.coef_, self.intercept_ = scale * model.coef, scale * (model.intercept - cutoff)
