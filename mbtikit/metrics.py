"""Macro-F1 over the traits, as a function, a report and scikit-learn scorers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import make_scorer

from mbtikit._core import scoring
from mbtikit._core.mbti import TRAITS, TYPES, types_hint
from mbtikit._core.rules import RandomState
from mbtikit._core.scoring import Answers, are_scores, with_interval
from mbtikit.meta._nesting import guesses_types, stated_types, unwrap

__all__ = ["trait_f1_score", "trait_f1_scorer", "trait_report", "trait_scorers"]


def trait_f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    trait: str | None = None,
    sample_weight: ArrayLike | None = None,
    types: Sequence[str] | None = None,
) -> float:
    """Return the mean over traits of two-class macro-F1, from 0 to 1.

    Both letters of a trait count equally, so always answering the common one scores under 0.5.
    A letter that is in neither `y_true` nor `y_pred` is left out, as in scikit-learn. One
    column of labels that are not types gets plain macro-F1.

    Parameters
    ----------
    y_true : array-like of shape (n_users,) or (n_users, n_traits)
        Types in any case, letters as `predict_traits` gives them, a table, or other labels.
    y_pred : array-like of shape (n_users,) or (n_users, n_traits)
        The predictions.
    trait : str or None, default=None
        Score this trait alone: one of `TRAITS`, or the name of a column.
    sample_weight : array-like of shape (n_users,), default=None
        Weight of each user.
    types : sequence of str, default=None
        For integer labels, the type that each integer stands for.

    Examples
    --------
    >>> trait_f1_score(["INFP", "ESTJ"], ["INFP", "ESTJ"])
    1.0
    >>> round(trait_f1_score(["INFP", "ESTJ"], ["INFP", "ISTJ"], trait="EI"), 2)
    0.33
    """
    answers = Answers.read(y_true, y_pred, types)
    scores, target = answers.macro_f1(sample_weight), answers.target
    if trait is not None and trait not in target.names:
        hint = types_hint(target.classes)
        raise ValueError(f"trait must be one of {target.names} or None; got {trait!r}.{hint}")
    return float(scores.mean() if trait is None else scores[target.names.index(trait)])


def trait_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    types: Sequence[str] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """Return each trait's macro-F1 and accuracy, with intervals, beside the majority baseline.

    If either y holds fractions, or a table's column holds over two numbers, those are scores,
    and get R² and Pearson's r.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_users,) or (n_users, n_traits)
        As in `trait_f1_score`.
    groups : array-like of shape (n_users,), default=None
        Each row's author. Authors are resampled whole.
    types : sequence of str, default=None
        For integer labels, the type that each integer stands for.
    confidence : float, default=0.95
        Coverage of the percentile bootstrap intervals.
    n_resamples : int, default=1000
        Number of bootstrap samples of the users.
    random_state : int, RandomState or None, default=0
        Seed of those samples.

    Returns
    -------
    report : DataFrame
        A row for each trait, for their `mean`, and for the whole `type` (of a table, for `all`
        traits at once), which has no F1. The columns are `f1` and `accuracy`, each with `_low`
        and `_high`, and `majority_f1` and `majority_accuracy`: the scores of always giving the
        commonest answer in `y_true`. For scores, they are `r2` and `r`, with `_low` and `_high`.

    Examples
    --------
    >>> report = trait_report(["INFP", "ESTJ", "INTP", "INFP"], ["INFP", "ISTJ", "INTP", "INFP"])
    >>> report.loc[["EI", "type"], ["accuracy", "majority_accuracy"]]
          accuracy  majority_accuracy
    EI        0.75               0.75
    type      0.75               0.50
    """
    if are_scores(y_true) or are_scores(y_pred):
        target, predicted = scoring.paired_scores(y_true, y_pred)
        tallies = scoring.moments(target.matrix, predicted)
        totals = scoring.resampled_totals(tallies, groups, n_resamples, random_state)
        columns = {
            **with_interval("r2", _with_mean(scoring.r2(totals)), confidence),
            **with_interval("r", _with_mean(scoring.pearson_r(totals)), confidence),
        }
        return pd.DataFrame(columns, [*target.names, "mean"])
    target, truth, predicted = answers = Answers.read(y_true, y_pred, types)
    # The whole label joins the traits as one more, whose truth is always "all of them right".
    all_right = (truth == predicted).all(axis=1)
    with_whole = Answers(target, np.c_[truth, np.ones_like(all_right)], np.c_[predicted, all_right])
    totals = scoring.resampled_totals(with_whole.outcomes(), groups, n_resamples, random_state)
    traits, whole = totals[:, :-1], scoring.accuracy(totals[:, -1])
    majority = answers.of_majority().outcomes().sum(axis=0)[None]
    commonest = np.unique(truth, axis=0, return_counts=True)[1].max() / len(truth)
    f1, right = _with_mean(scoring.macro_f1(traits), np.nan), scoring.accuracy(traits)
    columns = {
        **with_interval("f1", f1, confidence),
        **with_interval("accuracy", _with_mean(right, whole), confidence),
        "majority_f1": _with_mean(scoring.macro_f1(majority), np.nan)[0],
        "majority_accuracy": _with_mean(scoring.accuracy(majority), commonest)[0],
    }
    rows = [*target.names, "mean", "type" if target.kind == "types" else "all"]
    return pd.DataFrame(columns, rows).iloc[: None if target.has_traits else -1]


def _with_mean(by_trait: np.ndarray, *of_whole: np.ndarray | float) -> np.ndarray:
    """Add to (samples, traits) scores a column for their mean, and any for the whole label."""
    extra = [np.full(len(by_trait), each) for each in of_whole]
    return np.column_stack([by_trait, by_trait.mean(axis=1), *extra])


class _TraitScorer(BaseEstimator):
    """Asks the model what its labels stand for, which a scorer from `make_scorer` cannot.

    It is an estimator only so that scikit-learn gives it `set_score_request`.
    """

    def __call__(
        self,
        model: BaseEstimator,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        predicted, target = model.predict(X), getattr(unwrap(model)[1], "target_", None)
        if target is not None or not hasattr(model, "classes_"):
            return self.score(Answers.like(target, y, predicted), sample_weight=sample_weight)
        # A vote or a calibrator has only its members to say what its labels stand for.
        types, are_ranks = stated_types(model), np.array_equal(model.classes_, range(len(TYPES)))
        if types is None and are_ranks and guesses_types(model):
            types = TYPES
        return self.score(Answers.read(y, predicted, types), sample_weight=sample_weight)

    def score(self, X: Answers, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        return float(X.macro_f1(sample_weight).mean())


#: `trait_f1_score` as a scorer, for ``scoring=``. It always equals an mbtikit model's `score`.
trait_f1_scorer = _TraitScorer()

#: A scorer for each of `TRAITS` and one for their ``"mean"``, for ``scoring=``.
trait_scorers = {
    **{trait: make_scorer(trait_f1_score, trait=trait) for trait in TRAITS},
    "mean": trait_f1_scorer,
}
