"""What the plots share."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from mbtikit._core.extras import require
from mbtikit.meta._questions import through, unwrap

#: matplotlib's axes, or an array of them; matplotlib itself is optional.
Axes = Any
BLUE, ORANGE, GREY = "#0072b2", "#e69f00", "#999999"


class Display:
    """As in scikit-learn: it holds the numbers, and `plot` sets `ax_` and `figure_`."""

    _n_axes = 1

    def _size(self) -> tuple[float, float]:
        return 6.4, 4.2

    def _draw(self, ax: Axes) -> None:
        raise NotImplementedError

    def plot(self, ax: Axes = None) -> Self:
        """Draw on matplotlib's `ax`, or in a new figure."""
        if ax is None:
            pyplot = require("matplotlib.pyplot", "plot")
            ax = pyplot.subplots(1, self._n_axes, figsize=self._size(), layout="constrained")[1]
        if np.size(ax) != self._n_axes:
            raise ValueError(f"This plot needs {self._n_axes} axes, but ax holds {np.size(ax)}.")
        self.ax_, self.figure_ = ax, np.ravel(ax)[0].figure
        self._draw(ax)
        return self


def final_step(model: BaseEstimator, X: object, needs: str) -> tuple[BaseEstimator, object]:
    """Return the classifier inside any Pipeline or search, and X as it reaches it."""
    steps, classifier = unwrap(model)
    if not hasattr(classifier, needs):
        raise ValueError(
            f"This plot needs `{needs}`, which this {type(classifier).__name__} lacks."
        )
    return classifier, None if X is None else through(steps, X)
