"""Plots of how well models do on labelled users."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.calibration import calibration_curve
from sklearn.metrics import ConfusionMatrixDisplay, confusion_matrix

from mbtikit._core.printing import printable
from mbtikit._core.target import TRAITS, paired_poles, read_poles
from mbtikit.inspection._display import BLUE, GREY, Display, final_step


class TraitConfusionDisplay(Display):
    """Each trait's confusion matrix, on four axes.

    Parameters
    ----------
    confusion : ndarray of shape (4, 2, 2)
        Counts by trait, true letter and predicted letter, the trait's first letter first.
    """

    _n_axes = len(TRAITS)

    def __init__(self, confusion: np.ndarray) -> None:
        self.confusion = confusion

    @classmethod
    def from_estimator(cls, model: Any, X: Any, y: Any, *, ax: Any = None) -> Self:
        """Plot a fitted model's predictions for users X, whose types are y."""
        return cls.from_predictions(y, model.predict(X), ax=ax)

    @classmethod
    def from_predictions(cls, y_true: Any, y_pred: Any, *, ax: Any = None) -> Self:
        """Plot true against predicted types or letters."""
        truth, predicted = paired_poles(y_true, y_pred, None)
        by_trait = zip(truth.T, predicted.T, strict=True)
        return cls(np.array([confusion_matrix(*pair, labels=[1, 0]) for pair in by_trait])).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 10.0, 2.7

    def _draw(self, ax: Any) -> None:
        for axes, trait, counts in zip(np.ravel(ax), TRAITS, self.confusion, strict=True):
            display = ConfusionMatrixDisplay(counts, display_labels=list(trait))
            display.plot(ax=axes, cmap="Blues", colorbar=False, values_format="d")
            axes.set(title=trait, xlabel="predicted", ylabel="true")


class TraitCalibrationDisplay(Display):
    """How often each trait's first letter is true, against its predicted probability.

    Parameters
    ----------
    curves : dict
        For each trait, the true share and the mean probability in bins of equally many users.
    """

    def __init__(self, curves: dict[str, tuple[np.ndarray, np.ndarray]]) -> None:
        self.curves = curves

    @classmethod
    def from_estimator(cls, model: Any, X: Any, y: Any, *, n_bins: int = 8, ax: Any = None) -> Self:
        """Plot a fitted four-trait model's probabilities for unseen users X, whose types are y."""
        classifier, X = final_step(model, X, "predict_trait_proba")
        return cls.from_predictions(y, classifier.predict_trait_proba(X), n_bins=n_bins, ax=ax)

    @classmethod
    def from_predictions(cls, y_true: Any, y_prob: Any, *, n_bins: int = 8, ax: Any = None) -> Self:
        """Plot true types against (n_users, 4) probabilities from `predict_trait_proba`."""
        truth, y_prob = read_poles(y_true, name="y_true"), np.asarray(y_prob)
        if y_prob.shape != truth.shape:
            raise ValueError(f"y_prob must have shape {truth.shape}; got {y_prob.shape}.")
        curves = {
            trait: calibration_curve(poles, shares, pos_label=1, n_bins=n_bins, strategy="quantile")
            for trait, poles, shares in zip(TRAITS, truth.T, y_prob.T, strict=True)
        }
        return cls(curves).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 4.8, 4.8

    def _draw(self, ax: Any) -> None:
        ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="calibrated")
        for trait, (true_share, probability) in self.curves.items():
            ax.plot(probability, true_share, marker="o", label=f"P({trait[0]})")
        ax.set(xlabel="predicted probability", ylabel="share of users with that letter")
        ax.legend()


class ComparisonDisplay(Display):
    """Models' scores, and their paired gaps to the best, with intervals, on two axes.

    Parameters
    ----------
    comparison : DataFrame
        The result of `mbtikit.evaluation.compare`.
    """

    _n_axes = 2

    def __init__(self, comparison: pd.DataFrame) -> None:
        self.comparison = comparison

    @classmethod
    def from_comparison(cls, comparison: pd.DataFrame, *, ax: Any = None) -> Self:
        """Plot the result of `compare`."""
        return cls(comparison).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 9.0, 1.2 + 0.4 * len(self.comparison)

    def _draw(self, ax: Any) -> None:
        table, rows = self.comparison, np.arange(len(self.comparison))
        labels = {"f1": "macro-F1", "difference": "difference from the best"}
        for axes, (name, label) in zip(ax, labels.items(), strict=True):
            axes.hlines(rows, table[f"{name}_low"], table[f"{name}_high"], color=BLUE)
            axes.plot(table[name], rows, "o", color=BLUE, markersize=4)
            axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
            axes.set_yticks(rows, [""] * len(rows))
            axes.grid(axis="y", alpha=0.3)
        ax[0].set_yticks(rows, [printable(str(name)) for name in table.index], parse_math=False)
        ax[1].axvline(0, color=GREY, linestyle=":")
