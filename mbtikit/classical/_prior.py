"""Start from another model: its scores for our traits, and how far to trust that."""

import os
from copy import deepcopy
from typing import Annotated, Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.frozen import FrozenEstimator

from mbtikit._core import rules
from mbtikit._core.calibration import Scores
from mbtikit._core.rows import Rows
from mbtikit._core.saving import load
from mbtikit._core.target import Target
from mbtikit._core.users import Users
from mbtikit.meta._member_input import text_for
from mbtikit.meta._member_scores import assess_binary
from mbtikit.meta._nesting import binary_outputs, target_of, through, unwrap

_PRIOR = rules.instance_of(
    "'english', a saved model's path, or a fitted model in a FrozenEstimator",
    *(str, os.PathLike, FrozenEstimator),
)
type Prior = Annotated[str | os.PathLike[str] | FrozenEstimator, _PRIOR] | None

# A trait's correlations are shrunk towards the traits' mean, as if by this many more authors.
_AUTHORS_OF_POOLING = 300
# What to expect of the new model before looking: a correlation with the labels of up to 0.4, and
# half of that R² with 300 authors.
_MOST_USUAL_SKILL, _AUTHORS_FOR_HALF = 0.4, 300
# The measured correlation is shrunk towards that expectation, as if by this many more labels.
_LABELS_OF_SHRINKAGE = 300
_LEAST_CORRELATION, _MOST_OVERLAP = 0.02, 0.9
_FEWEST_AUTHORS = 8
_SMALLEST_SPREAD = 1e-6


def load_prior(prior: Any, target: Target, users: Users) -> BaseEstimator:
    """Return a copy of the prior, if it predicts `target` and has seen none of the users."""
    model = deepcopy(prior.estimator) if isinstance(prior, FrozenEstimator) else load(prior)
    if not (isinstance(model, BaseEstimator) and is_classifier(model)):
        raise ValueError(f"prior must be a classifier; got a {type(model).__name__}.")
    theirs, ours = binary_outputs(target_of(unwrap(model)[1])), binary_outputs(target)
    if not ours.items() <= theirs.items():
        raise ValueError(
            f"The prior predicts {str(theirs)[:200]}, but y asks for {str(ours)[:200]}. Give a "
            "prior that was trained on the same traits and labels."
        )
    refuse_seen_users(model, users, "The prior")
    return model


def seen_by(model: BaseEstimator | None, users: Users) -> np.ndarray:
    """Say which users a fitted model was trained on, as far as it can tell."""
    predictor = unwrap(model)[1]
    for part in (predictor, getattr(predictor, "words_", None)):
        if part is not None and hasattr(part, "has_seen"):
            return part.has_seen(users)
    return np.zeros(len(users), bool)


def refuse_seen_users(model: BaseEstimator, users: Users, name: str) -> None:
    if len(rows := np.flatnonzero(seen_by(model, users))):
        raise ValueError(
            f"{name} was trained on {len(rows):,} of these {len(users):,} users (the first is row "
            f"{rows[0]}), so it has seen their labels, and any score would be a leak. Do without "
            "it, or leave out the users for whom its has_seen(X) is True."
        )


def prior_scores(model: BaseEstimator, users: Users, target: Target) -> Scores:
    """Return the prior's scores for ``target.columns()``; without evidence, they are 0."""
    steps, predictor = unwrap(model)
    outputs, evidence, _ = assess_binary(predictor, through(steps, text_for(model, users, "auto")))
    evidence = evidence * (np.diff(users.offsets) > 0)
    columns = list(map(list(binary_outputs(target_of(predictor))).index, binary_outputs(target)))
    return Scores(outputs[:, columns] * (evidence > 0)[:, None], evidence)


def blend_weights(
    own: np.ndarray, prior: np.ndarray, truth: np.ndarray, rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    """Return each output's weight for the held-out `own` scores, and for the prior's.

    This is a regression of the (users, outputs) truth on the two, with no negative weight, from
    correlations that are steadied for so few users.
    """
    n_authors, n_outputs = rows.n_authors, truth.shape[1]
    if n_authors < _FEWEST_AUTHORS:
        return np.ones(n_outputs), np.ones(n_outputs)
    (own, own_spread), (prior, prior_spread), (truth, _) = (
        _standardized(values, rows.weights) for values in (own, prior, truth)
    )

    def correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        each = np.average(first * second, 0, rows.weights)
        return _mean(each, n_authors, each.mean(), _AUTHORS_OF_POOLING)

    usual = _MOST_USUAL_SKILL * np.sqrt(n_authors / (n_authors + _AUTHORS_FOR_HALF))
    own_skill = _mean(correlation(own, truth), n_authors * n_outputs, usual, _LABELS_OF_SHRINKAGE)
    own_skill = np.maximum(own_skill, _LEAST_CORRELATION)
    prior_skill = correlation(prior, truth)
    overlap = np.clip(correlation(own, prior), 0, _MOST_OVERLAP)
    own_weight = np.maximum(own_skill - overlap * prior_skill, 0) / own_spread
    prior_weight = np.maximum(prior_skill - overlap * own_skill, 0) / prior_spread
    # The calibration sets the scale, unless a trait is too rare to test; then this one stands.
    scale = max(own_weight.max(), prior_weight.max(), _SMALLEST_SPREAD)
    return own_weight / scale, prior_weight / scale


def _mean(first: np.ndarray, weight: float, second: float, other_weight: float) -> np.ndarray:
    return (weight * first + other_weight * second) / (weight + other_weight)


def _standardized(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values with mean 0 and spread 1, and their spread; if they have none, infinity."""
    centred = values - np.average(values, 0, weights)
    spread = np.sqrt(np.average(centred**2, 0, weights))
    spread[spread < _SMALLEST_SPREAD] = np.inf
    return centred / spread, spread
