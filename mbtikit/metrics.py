"""Macro-F1 over the four traits, as a function and as scikit-learn scorers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, make_scorer

from mbtikit._labels import TRAITS, check_labels, poles_of, types_hint, types_of
from mbtikit._params import one_of

__all__ = ["trait_f1_score", "trait_f1_scorer", "trait_scorers"]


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
    truth, predicted = _poles(y_true, types, "y_true"), _poles(y_pred, types, "y_pred")
    scores = [
        f1_score(
            truth[:, column],
            predicted[:, column],
            average="macro",
            sample_weight=sample_weight,
            zero_division=0,
        )
        for column, name in enumerate(TRAITS)
        if trait in (None, name)
    ]
    return float(np.mean(scores))


def _poles(y: Any, types: Sequence[str] | None, name: str) -> np.ndarray:
    if np.shape(y)[1:] == (len(TRAITS),):
        y = ["".join(map(str, letters)) for letters in np.asarray(y)]
    labels, codes = np.unique(check_labels(y, name), return_inverse=True)
    label_types = types_of(labels, types, name)
    if label_types is None:
        raise ValueError(
            f"{name} must hold MBTI types; got {labels[:4].tolist()}.{types_hint(labels)}"
        )
    return poles_of(label_types)[codes]


#: `trait_f1_score` as a scorer, for ``scoring=``.
trait_f1_scorer = make_scorer(trait_f1_score)

#: A scorer for each trait and one for their ``"mean"``, for ``scoring=``.
trait_scorers = {
    **{trait: make_scorer(trait_f1_score, trait=trait) for trait in TRAITS},
    "mean": trait_f1_scorer,
}
