"""Plots of one model: its answer for a user, its training, and its links between posts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.mbti import TRAITS
from mbtikit._core.messages import printable, require
from mbtikit._core.users import check_users
from mbtikit.inspection._explanation import (
    TOO_LITTLE_TEXT,
    has_enough_text,
    is_undecided,
    type_with_doubts,
)
from mbtikit.meta._nesting import binary_outputs, target_of, through, unwrap

#: matplotlib's axes, or an array of them; matplotlib itself is optional.
Axes = Any
BLUE, ORANGE, GREY = "#0072b2", "#e69f00", "#999999"
_MBTI_LETTERS = {trait: (trait[0], trait[1]) for trait in TRAITS}


class Display:
    """As in scikit-learn: it holds the numbers, and `plot` sets `ax_` and `figure_`."""

    def _axes(self, ax: Axes, size: tuple[float, float], n_axes: int = 1) -> Axes:
        """Keep and return the given axes, or those of a new figure of this size."""
        if ax is None:
            pyplot = require("matplotlib.pyplot", "plot")
            ax = pyplot.subplots(1, n_axes, figsize=size, layout="constrained")[1]
        if np.size(ax) != n_axes:
            raise ValueError(f"This plot needs {n_axes} axes, but ax holds {np.size(ax)}.")
        self.ax_, self.figure_ = ax, np.ravel(ax)[0].figure
        return ax


def final_step(model: BaseEstimator, X: object, needs: str) -> tuple[BaseEstimator, object]:
    """Return the classifier inside any Pipeline or search, and X as it reaches it."""
    steps, classifier = unwrap(model)
    check_is_fitted(classifier)
    if not hasattr(classifier, needs):
        raise ValueError(
            f"This plot needs `{needs}`, which this {type(classifier).__name__} lacks."
        )
    return classifier, None if X is None else through(steps, X)


class TraitDisplay(Display):
    """One user's traits.

    Parameters
    ----------
    probabilities : array-like of shape (n_traits,)
        The probability of each trait's first answer; or, with `means`, its score.
    sides : dict, default=None
        Each trait's name and its two answers. None is E or I, S or N, T or F, and J or P.
    means : array-like of shape (n_traits,), default=None
        For scores, the training users' means.
    has_enough_text : bool, default=True
        If False, the title says so, and names no type.
    """

    def __init__(
        self,
        probabilities: ArrayLike,
        sides: dict[str, tuple[object, object]] | None = None,
        means: ArrayLike | None = None,
        has_enough_text: bool = True,
    ) -> None:
        self.probabilities = np.asarray(probabilities)
        self.sides = sides or _MBTI_LETTERS
        self.means = means
        self.has_enough_text = has_enough_text

    @classmethod
    def from_estimator(
        cls, model: BaseEstimator, user: str | Sequence[str], *, ax: Axes = None
    ) -> Self:
        """Plot a fitted model's answer for one user's posts."""
        method = "assess" if is_regressor(model) else "predict_trait_proba"
        predictor, X = final_step(model, check_users([user]).as_strings(), method)
        answers, found = binary_outputs(target_of(predictor)), predictor.assess(X)
        enough = bool(has_enough_text(predictor, found.evidence)[0])
        if is_regressor(model):
            return cls(found.outputs[0], answers, predictor.calibration_.prior, enough).plot(ax)
        return cls(predictor.predict_trait_proba(X)[0], answers, None, enough).plot(ax)

    def plot(self, ax: Axes = None) -> Self:
        """Draw on matplotlib's `ax`, or in a new figure."""
        ax = self._axes(ax, (6.4, 1.0 + 0.4 * len(self.sides)))
        rows = np.arange(len(self.sides))
        ax.set_ylim(len(rows) - 0.5, -0.5)
        if self.means is None:
            self._draw_probabilities(ax, rows)
        else:
            self._draw_scores(ax, rows)
        if not self.has_enough_text:
            ax.set_title(TOO_LITTLE_TEXT)
        return self

    def _draw_scores(self, ax: Axes, rows: np.ndarray) -> None:
        above = self.probabilities - np.asarray(self.means)
        ax.barh(rows, above, color=np.where(above > 0, BLUE, ORANGE))
        scores = zip(self.sides, self.probabilities, strict=True)
        ax.set_yticks(
            rows, [printable(f"{name} {at:.3g}") for name, at in scores], parse_math=False
        )
        ax.axvline(0, color=GREY)
        ax.set_xlabel("predicted score, less the training users' mean")

    def _draw_probabilities(self, ax: Axes, rows: np.ndarray) -> None:
        first, is_mbti = self.probabilities, self.sides == _MBTI_LETTERS
        ax.barh(rows, first, color=BLUE)
        ax.barh(rows, 1 - first, left=first, color=ORANGE)
        for row, (name, (plus, minus)), share in zip(rows, self.sides.items(), first, strict=True):
            left = f"{plus} {share:.0%}" if is_mbti else f"{name}: {plus} {share:.0%}"
            for x, text, align, wins in [
                (-0.02, left, "right", not is_undecided(share)),
                (1.02, f"{1 - share:.0%} {minus}", "left", not is_undecided(1 - share)),
            ]:
                style = {"va": "center", "weight": "bold" if wins else None, "parse_math": False}
                ax.text(x, row, printable(text), ha=align, **style)
        ax.axvline(0.5, color="white", linestyle=":")
        if is_mbti:
            letters = [trait[int(p <= 0.5)] for trait, p in zip(TRAITS, first, strict=True)]
            ax.set_title(type_with_doubts(letters, np.maximum(first, 1 - first)))
        ax.set_xlim(0, 1)
        ax.set_axis_off()


@dataclass(eq=False, repr=False)
class TrainingCurveDisplay(Display):
    """A neural model's losses and validation macro-F1 by epoch, on two axes.

    Parameters
    ----------
    history : list of dict
        The model's `history_`.
    best_epoch : int
        The epoch that was kept.
    """

    history: list[dict[str, float]]
    best_epoch: int

    @classmethod
    def from_estimator(cls, model: BaseEstimator, *, ax: Axes = None) -> Self:
        """Plot a fitted neural model's history."""
        classifier = final_step(model, None, "history_")[0]
        return cls(classifier.history_, classifier.best_epoch_).plot(ax)

    def plot(self, ax: Axes = None) -> Self:
        """Draw on two matplotlib axes, or in a new figure."""
        ax = self._axes(ax, (9.0, 3.6), n_axes=2)
        history = pd.DataFrame(self.history).set_index("epoch")
        for name, values in history.items():
            if name.endswith("_loss"):
                ax[0].plot(values, marker=".", label=name.removesuffix("_loss"))
            elif name == "validation_f1":
                ax[1].plot(values, marker=".", color="black", linewidth=2, label="mean")
            else:
                ax[1].plot(values, linewidth=1, label=name.removeprefix("validation_f1_"))
        for axes, label in zip(ax, ["loss", "validation macro-F1"], strict=True):
            axes.axvline(self.best_epoch, color=GREY, linestyle=":", label="kept")
            axes.set(xlabel="epoch", ylabel=label)
            axes.locator_params(axis="x", integer=True)
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        return self


class PostLinksDisplay(Display):
    """How much each of a user's posts attends to each other one in Transformer-MD.

    Parameters
    ----------
    links : DataFrame
        One frame from `TransformerMDClassifier.post_links`.
    texts : sequence of str
        The text of each of its posts.
    """

    def __init__(self, links: pd.DataFrame, texts: Sequence[str]) -> None:
        self.links = links
        self.texts = list(texts)

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        user: str | Sequence[str],
        *,
        max_posts: int = 15,
        ax: Axes = None,
    ) -> Self:
        """Plot the links among the `max_posts` most linked of one user's posts."""
        classifier, X = final_step(model, check_users([user]).as_strings(), "post_links")
        links, posts = classifier.post_links(X)[0], check_users(X).posts.to_pylist() or [""]
        shown = (links.sum() + links.sum(axis=1)).nlargest(max_posts).index.sort_values()
        texts = classifier.readable([posts[at] for at in shown]).as_strings()
        return cls(links.loc[shown, shown], texts).plot(ax)

    def plot(self, ax: Axes = None) -> Self:
        """Draw on matplotlib's `ax`, or in a new figure."""
        ax = self._axes(ax, (9.0, 5.0))
        # The empty diagonal would squeeze all real links into one shade.
        image = ax.imshow(np.ma.masked_equal(self.links, 0), cmap="viridis")
        places = range(len(self.links))
        labels = [
            f"{printable(text, 40)}  {post}"
            for post, text in zip(self.links, self.texts, strict=True)
        ]
        ax.set_yticks(places, labels, parse_math=False, usetex=False)
        ax.set_xticks(places, self.links.columns)
        ax.set(xlabel="post attended to")
        ax.figure.colorbar(image, ax=ax, label="attention")
        return self
