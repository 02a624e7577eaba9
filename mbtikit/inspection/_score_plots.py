"""Plots of how well models do on labelled users."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.metrics import ConfusionMatrixDisplay, confusion_matrix

from mbtikit._core.mbti import TRAITS
from mbtikit._core.messages import printable
from mbtikit._core.scoring import Answers, are_scores, paired_scores
from mbtikit._core.target import Target
from mbtikit._core.users import UsersLike
from mbtikit.inspection._model_plots import BLUE, GREY, Axes, Display, final_step
from mbtikit.meta._nesting import unwrap


class TraitConfusionDisplay(Display):
    """Each trait's confusion matrix, on its own axes. Scores are "high" above their true mean.

    Parameters
    ----------
    confusion : ndarray of shape (n_traits, n_answers, n_answers)
        Counts by trait, true answer and predicted answer.
    answers : dict, default=None
        Each trait's name and its answers in that order. None is E and I, S and N, and so on.
    """

    def __init__(
        self, confusion: np.ndarray, answers: dict[str, list[object]] | None = None
    ) -> None:
        self.confusion = confusion
        self.answers = answers or {trait: list(trait) for trait in TRAITS}

    @classmethod
    def from_estimator(
        cls, model: BaseEstimator, X: UsersLike, y: ArrayLike, *, ax: Axes = None
    ) -> Self:
        """Plot a fitted model's predictions for users X, whose labels or scores are y."""
        return cls._of(y, model.predict(X), getattr(unwrap(model)[1], "target_", None)).plot(ax)

    @classmethod
    def from_predictions(cls, y_true: ArrayLike, y_pred: ArrayLike, *, ax: Axes = None) -> Self:
        """Plot true against predicted labels or scores."""
        return cls._of(y_true, y_pred, None).plot(ax)

    @classmethod
    def _of(cls, y_true: ArrayLike, y_pred: ArrayLike, fitted: Target | None) -> Self:
        if are_scores(y_true) or are_scores(y_pred):
            scores, said = paired_scores(y_true, y_pred, fitted.names if fitted else ())
            target = scores.as_classes()
            truth, predicted = target.matrix, said > scores.matrix.mean(axis=0)
        else:
            target, truth, predicted = Answers.like(fitted, y_true, y_pred)
        # A two-class trait shows its second answer first: E before I, and "y" before "n".
        order = np.arange(max(map(len, target.answers)))[:: -1 if target.has_traits else 1]
        pairs = zip(truth.T, predicted.T.astype(int), strict=True)
        confusion = np.array([confusion_matrix(*pair, labels=order) for pair in pairs])
        padded = (each.tolist() + [""] * len(order) for each in target.answers)
        answers = ([each[at] for at in order] for each in padded)
        return cls(confusion, dict(zip(target.names, answers, strict=True)))

    def plot(self, ax: Axes = None) -> Self:
        """Draw on matplotlib axes, one for each trait, or in a new figure."""
        side = 2.1 + 0.2 * self.confusion.shape[1]
        ax = self._axes(ax, (side * len(self.answers), side + 0.2), n_axes=len(self.answers))
        for axes, trait, counts in zip(np.ravel(ax), self.answers, self.confusion, strict=True):
            labels = list(map(_as_label, self.answers[trait]))
            display = ConfusionMatrixDisplay(counts, display_labels=labels)
            display.plot(ax=axes, cmap="Blues", colorbar=False, values_format="d")
            axes.set(title=_as_label(trait), xlabel="predicted", ylabel="true")
        return self


@dataclass(eq=False, repr=False)
class TraitCalibrationDisplay(Display):
    """What is true of users on average, against the probability or score predicted for them.

    Parameters
    ----------
    curves : dict
        For each trait, the mean truth and the mean prediction in bins of equally many users.
    are_scores : bool, default=False
        Whether those are scores, not probabilities.
    """

    curves: dict[str, tuple[np.ndarray, np.ndarray]]
    are_scores: bool = False

    @classmethod
    def from_estimator(
        cls, model: BaseEstimator, X: UsersLike, y: ArrayLike, *, n_bins: int = 8, ax: Axes = None
    ) -> Self:
        """Plot a fitted model of traits on unseen users X, whose labels or scores are y."""
        needs = "target_" if is_regressor(model) else "predict_trait_proba"
        predictor, given = final_step(model, X, needs)
        target = predictor.target_
        if is_regressor(model):
            truth, predicted = paired_scores(y, predictor.predict(given), target.names)
            return cls(_curves(truth.names, truth.matrix, predicted, n_bins), True).plot(ax)
        probabilities = predictor.predict_trait_proba(given)
        answers = Answers.like(target, y, target.spell((probabilities > 0.5).astype(int)))
        # The true columns may come in another order than the model's.
        if set(answers.target.names) == set(target.names):
            probabilities = probabilities[:, list(map(target.names.index, answers.target.names))]
        return cls(_curves(answers.target.names, answers.truth, probabilities, n_bins)).plot(ax)

    @classmethod
    def from_predictions(
        cls, y_true: ArrayLike, y_prob: ArrayLike, *, n_bins: int = 8, ax: Axes = None
    ) -> Self:
        """Plot types or a table against `predict_trait_proba`, or scores against predicted ones."""
        if are_scores(y_true):
            truth, predicted = paired_scores(y_true, y_prob)
            return cls(_curves(truth.names, truth.matrix, predicted, n_bins), True).plot(ax)
        answers, y_prob = Answers.read(y_true, y_true), np.asarray(y_prob)
        if y_prob.shape != answers.truth.shape:
            raise ValueError(f"y_prob must have shape {answers.truth.shape}; got {y_prob.shape}.")
        return cls(_curves(answers.target.names, answers.truth, y_prob, n_bins)).plot(ax)

    def plot(self, ax: Axes = None) -> Self:
        """Draw on matplotlib's `ax`, or in a new figure."""
        ax = self._axes(ax, (4.8, 4.8))
        predictions = np.concatenate([said for _, said in self.curves.values()])
        ends = [predictions.min(), predictions.max()] if self.are_scores else [0, 1]
        ax.plot(ends, ends, color=GREY, linestyle=":", label="calibrated")
        for trait, (truth, predicted) in self.curves.items():
            label = f"P({trait[0]})" if trait in TRAITS else _as_label(trait)
            ax.plot(predicted, truth, marker="o", label=label)
        if self.are_scores:
            ax.set(xlabel="predicted score", ylabel="mean true score")
        else:
            ax.set(xlabel="predicted probability", ylabel="share of users with that answer")
        ax.legend()
        return self


def _curves(
    names: list[str], truth: np.ndarray, predicted: np.ndarray, n_bins: int
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    curves = {}
    for name, true, said in zip(names, truth.T, predicted.T, strict=True):
        bins = np.array_split(np.argsort(said), min(n_bins, len(said)))
        means = np.array([(true[users].mean(), said[users].mean()) for users in bins])
        curves[name] = means[:, 0], means[:, 1]
    return curves


def _as_label(name: object) -> str:
    """Keep matplotlib from typesetting a dollar sign as mathematics."""
    return printable(str(name)).replace("$", r"\$")


@dataclass(eq=False, repr=False)
class ComparisonDisplay(Display):
    """Models' scores, and their paired gaps to the best, with intervals, on two axes.

    Parameters
    ----------
    comparison : DataFrame
        The result of `mbtikit.evaluation.compare`.
    """

    comparison: pd.DataFrame

    @classmethod
    def from_comparison(cls, comparison: pd.DataFrame, *, ax: Axes = None) -> Self:
        """Plot the result of `compare`."""
        return cls(comparison).plot(ax)

    def plot(self, ax: Axes = None) -> Self:
        """Draw on two matplotlib axes, or in a new figure."""
        ax = self._axes(ax, (9.0, 1.2 + 0.4 * len(self.comparison)), n_axes=2)
        table, rows = self.comparison, np.arange(len(self.comparison))
        labels = {"r2": "R²"} if "r2" in table else {"f1": "macro-F1"}
        labels["difference"] = "difference from the best"
        for axes, (name, label) in zip(ax, labels.items(), strict=True):
            axes.hlines(rows, table[f"{name}_low"], table[f"{name}_high"], color=BLUE)
            axes.plot(table[name], rows, "o", color=BLUE, markersize=4)
            axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
            axes.set_yticks(rows, [""] * len(rows))
            axes.locator_params(axis="x", nbins=5)
            axes.grid(axis="y", alpha=0.3)
        ax[0].set_yticks(rows, [printable(str(name)) for name in table.index], parse_math=False)
        ax[1].axvline(0, color=GREY, linestyle=":")
        return self
