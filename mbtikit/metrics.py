"""Macro-F1 over the four traits, as a function, a report and scikit-learn scorers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.metrics import make_scorer

from mbtikit._core.bootstrap import accuracy, macro_f1, outcomes, resampled_totals, with_interval
from mbtikit._core.rows import require_one_each
from mbtikit._core.rules import one_of
from mbtikit._core.target import TRAITS, paired_poles

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["trait_f1_score", "trait_f1_scorer", "trait_report", "trait_scorers"]


def trait_f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    trait: str | None = None,
    sample_weight: Any = None,
    types: Sequence[str] | None = None,
) -> float:
    """Return the mean over traits of two-class macro-F1, from 0 to 1.

    Both letters of a trait count equally, so always answering the common one scores under 0.5.
    A letter that is in neither `y_true` nor `y_pred` is left out, as in scikit-learn.

    Parameters
    ----------
    y_true : array-like of shape (n_users,) or (n_users, 4)
        Types in any case, or letters as `predict_traits` gives them.
    y_pred : array-like of shape (n_users,) or (n_users, 4)
        Predicted types or letters.
    trait : {"EI", "SN", "TF", "JP"} or None, default=None
        Score this trait alone.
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
    one_of(*TRAITS, None).check("trait", trait)
    truth, predicted = paired_poles(y_true, y_pred, types)
    weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight, float)
    require_one_each("sample_weight", weights, len(truth))
    scores = macro_f1(np.tensordot(weights, outcomes(truth, predicted), 1))
    return float(scores.mean() if trait is None else scores[TRAITS.index(trait)])


def trait_report(
    y_true: Any,
    y_pred: Any,
    *,
    groups: Any = None,
    types: Sequence[str] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Return each trait's macro-F1 and accuracy, with intervals, beside the majority baseline.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_users,) or (n_users, 4)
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
        A row for each trait, for their `mean`, and for the whole `type`, which has no F1. The
        columns are `f1` and `accuracy`, each with `_low` and `_high`, and `majority_f1` and
        `majority_accuracy`: the scores of always giving the commonest answer in `y_true`.

    Examples
    --------
    >>> report = trait_report(["INFP", "ESTJ", "INTP", "INFP"], ["INFP", "ISTJ", "INTP", "INFP"])
    >>> report.loc[["EI", "type"], ["accuracy", "majority_accuracy"]]
          accuracy  majority_accuracy
    EI        0.75               0.75
    type      0.75               0.50
    """
    import pandas as pd

    def with_mean(scores: np.ndarray, of_type: Any = np.nan) -> np.ndarray:
        return np.column_stack([scores, scores.mean(axis=1), np.full(len(scores), of_type)])

    truth, predicted = paired_poles(y_true, y_pred, types)
    # The whole type joins the traits as a fifth, whose truth is always "all four right".
    all_right = (truth == predicted).all(axis=1)
    tallies = outcomes(np.c_[truth, np.ones(len(truth), int)], np.c_[predicted, all_right])
    totals = resampled_totals(tallies, groups, n_resamples, random_state)
    traits, whole = totals[:, :-1], totals[:, -1]
    majority = outcomes(truth, truth.mean(axis=0) > 0.5).sum(axis=0)[None]
    commonest = np.unique(truth, axis=0, return_counts=True)[1].max() / len(truth)
    columns = {
        **with_interval("f1", with_mean(macro_f1(traits)), confidence),
        **with_interval("accuracy", with_mean(accuracy(traits), accuracy(whole)), confidence),
        "majority_f1": with_mean(macro_f1(majority))[0],
        "majority_accuracy": with_mean(accuracy(majority), commonest)[0],
    }
    return pd.DataFrame(columns, index=[*TRAITS, "mean", "type"])


#: `trait_f1_score` as a scorer, for ``scoring=``.
trait_f1_scorer = make_scorer(trait_f1_score)

#: A scorer for each trait and one for their ``"mean"``, for ``scoring=``.
trait_scorers = {
    **{trait: make_scorer(trait_f1_score, trait=trait) for trait in TRAITS},
    "mean": trait_f1_scorer,
}
