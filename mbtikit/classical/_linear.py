"""Models that are one weight for each output and feature."""

from typing import Any, NamedTuple

import numpy as np

from mbtikit._core.calibration import Calibration
from mbtikit.classical._base import FeatureClassifier
from mbtikit.text._base import FeatureExtractor


class LinearHead(NamedTuple):
    """(outputs, features) weights and an intercept for each output.

    As in scikit-learn, two classes share one output, which is positive for the second.
    """

    coef: np.ndarray
    intercept: np.ndarray

    def scores(self, features: Any) -> np.ndarray:
        return features @ self.coef.T + self.intercept


class LinearModelMixin:
    """Keeps a `LinearHead` as it was solved, and shows its calibrated weights."""

    features_: Any
    calibration_: Calibration

    def keep_head(self, head: LinearHead) -> None:
        self.raw_coef_, self.raw_intercept_ = head

    def fitted_head(self) -> LinearHead:
        return LinearHead(self.raw_coef_, self.raw_intercept_)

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


class LinearClassifier(LinearModelMixin, FeatureClassifier):
    """Base of a linear method. A subclass needs only `solve`, which returns a `LinearHead`."""
