"""Models that are one weight for each output and feature."""

from typing import Any

import numpy as np

from mbtikit._core.calibration import Calibration
from mbtikit._core.class_weights import TraitWeight
from mbtikit._core.logistic import Linear
from mbtikit._core.rows import Rows
from mbtikit.classical._base import ClassicalClassifier
from mbtikit.classical._features import Matrix
from mbtikit.text._base import FeatureExtractor


class LinearWeights:
    """The solver's weights are kept as they are, and the calibration beside them."""

    features_: Any
    raw_coef_: np.ndarray
    raw_intercept_: np.ndarray
    calibration_: Calibration

    @property
    def coef_(self) -> np.ndarray:
        """The worth of a unit of each feature, for a user who wrote a typical amount."""
        return self.raw_coef_ * self.calibration_.slopes[-1, :, None].astype(self.raw_coef_.dtype)

    @property
    def intercept_(self) -> np.ndarray:
        """The constant that goes with `coef_`."""
        typical = self.calibration_
        return typical.offset + typical.slopes[-1] * (self.raw_intercept_ - typical.centers[-1])

    def linear_form(self) -> tuple[list[FeatureExtractor], np.ndarray]:
        """Return the extractors whose features, side by side, `coef_` weighs; and `coef_`."""
        return self.features_ if isinstance(self.features_, list) else [self.features_], self.coef_


class LinearClassifier(LinearWeights, ClassicalClassifier):
    """A subclass needs only its parameters and `_solve`."""

    def _solve(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> Linear:
        raise NotImplementedError

    def _fit_head(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> None:
        self.raw_coef_, self.raw_intercept_ = self._solve(features, rows, class_weight, rng)

    def _head(self) -> Linear:
        return Linear(self.raw_coef_, self.raw_intercept_)
