"""Plots of one model: its answer for a user, its training, and its links between posts."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

from mbtikit._core.printing import printable
from mbtikit._core.target import TRAITS, letters_of
from mbtikit._core.users import check_users
from mbtikit.inspection._display import BLUE, GREY, ORANGE, Display, final_step


class TraitDisplay(Display):
    """One user's four traits.

    Parameters
    ----------
    probabilities : array-like of shape (4,)
        P(E), P(S), P(T) and P(J).
    """

    def __init__(self, probabilities: Any) -> None:
        self.probabilities = np.asarray(probabilities)

    @classmethod
    def from_estimator(cls, model: Any, user: Any, *, ax: Any = None) -> Self:
        """Plot a fitted four-trait model's answer for one user's posts."""
        classifier, X = final_step(model, check_users([user]).as_strings(), "predict_trait_proba")
        return cls(classifier.predict_trait_proba(X)[0]).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 6.4, 2.6

    def _draw(self, ax: Any) -> None:
        rows, first = np.arange(len(TRAITS)), self.probabilities
        ax.barh(rows, first, color=BLUE)
        ax.barh(rows, 1 - first, left=first, color=ORANGE)
        for row, trait, share in zip(rows, TRAITS, first, strict=True):
            ax.text(
                -0.02,
                row,
                f"{trait[0]} {share:.0%}",
                ha="right",
                va="center",
                weight="bold" if share > 0.5 else None,
            )
            ax.text(
                1.02,
                row,
                f"{1 - share:.0%} {trait[1]}",
                va="center",
                weight=None if share > 0.5 else "bold",
            )
        ax.axvline(0.5, color="white", linestyle=":")
        ax.set(xlim=(0, 1), ylim=(len(TRAITS) - 0.5, -0.5), title="".join(letters_of(first > 0.5)))
        ax.set_axis_off()


class TrainingCurveDisplay(Display):
    """A neural model's losses and validation macro-F1 by epoch, on two axes.

    Parameters
    ----------
    history : list of dict
        The model's `history_`.
    best_epoch : int
        The epoch that was kept.
    """

    _n_axes = 2

    def __init__(self, history: list[dict[str, Any]], best_epoch: int) -> None:
        self.history = history
        self.best_epoch = best_epoch

    @classmethod
    def from_estimator(cls, model: Any, *, ax: Any = None) -> Self:
        """Plot a fitted neural model's history."""
        classifier = final_step(model, None, "history_")[0]
        return cls(classifier.history_, classifier.best_epoch_).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 9.0, 3.6

    def _draw(self, ax: Any) -> None:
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
            axes.legend()


class PostLinksDisplay(Display):
    """How much each of a user's posts attends to each other one in Transformer-MD.

    Parameters
    ----------
    links : DataFrame
        One frame from `TransformerMDClassifier.post_links`.
    texts : sequence of str
        The text of each of its posts.
    """

    def __init__(self, links: pd.DataFrame, texts: Any) -> None:
        self.links = links
        self.texts = list(texts)

    @classmethod
    def from_estimator(cls, model: Any, user: Any, *, max_posts: int = 15, ax: Any = None) -> Self:
        """Plot the links among the `max_posts` most linked of one user's posts."""
        classifier, X = final_step(model, check_users([user]).as_strings(), "post_links")
        links, texts = classifier.post_links(X)[0], classifier.post_attention(X)[0].text
        shown = (links.sum() + links.sum(axis=1)).nlargest(max_posts).index.sort_values()
        return cls(links.loc[shown, shown], texts[shown]).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 9.0, 5.0

    def _draw(self, ax: Any) -> None:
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
