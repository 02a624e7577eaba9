from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils.parallel import Parallel, delayed

from mbtikit._core import bootstrap, rules
from mbtikit._core.estimator import RandomState, random_generator
from mbtikit._core.mbti import TYPES_HINT
from mbtikit._core.progress import progress_bar
from mbtikit._core.rows import Rows, training_set
from mbtikit._core.saving import load
from mbtikit._core.scoring import Answers
from mbtikit._core.target import Target
from mbtikit._core.text_or_numbers import is_numeric, take_rows
from mbtikit._core.users import UsersLike, check_users
from mbtikit.classical._mbti import MBTIClassifier
from mbtikit.classical._prior import refuse_seen_users
from mbtikit.meta._member_fitting import CLASSIFIER, REGRESSOR, fit_member
from mbtikit.meta._member_input import MEMBER_MASK, MemberMask, require_text_to_mask, text_for
from mbtikit.meta._multitrait import MultiTraitWrapper
from mbtikit.meta._nesting import candidates_of, parts_of

Split = tuple[np.ndarray, np.ndarray]
_BASELINES = {False: "majority", True: "mean"}


class _Run(NamedTuple):
    predicted: np.ndarray
    fit_time: float
    predict_time: float


def compare(
    estimators: Mapping[str, BaseEstimator],
    X: UsersLike,
    y: ArrayLike,
    *,
    cv: int | BaseCrossValidator | Iterable[Split] = 5,
    groups: ArrayLike | None = None,
    mask: MemberMask = "auto",
    types: Sequence[str] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
    verbose: int = 1,
) -> pd.DataFrame:
    """Cross-validate models on the same folds, and say which differences are real.

    Parameters
    ----------
    estimators : dict of str to estimator
        Classifiers, or else regressors, by name. They are cloned. Users on whom a prior or a
        `FrozenEstimator` among them was trained are refused.
    X : sequence of users, or a numeric matrix
        The users.
    y : array-like of shape (n_users,) or (n_users, n_traits)
        Their types, other labels or table of two-class traits; for regressors, their scores.
    cv : int, splitter or iterable of (train, test), default=5
        An integer gives shuffled, stratified folds, however rare a type.
    groups : array-like of shape (n_users,), default=None
        Each row's author, such as `audit` finds. An author stays on one side of every split,
        the models' inner ones included, and is resampled whole. Identical users count as one
        author; where a splitter divides them, the copies are left out of training.
    mask : {"auto", "types", "jargon"}, list of str or None, default="auto"
        As in `MultiTraitWrapper`: a model that is not mbtikit's gets masked strings.
    types : sequence of str, default=None
        For integer labels, the type that each integer stands for. None takes the models' own.
    confidence : float, default=0.95
        Coverage of the percentile bootstrap intervals.
    n_resamples : int, default=1000
        Number of bootstrap samples of the users.
    n_jobs : int, default=None
        Number of fits to run at once.
    random_state : int, RandomState or None, default=0
        Seed of the folds and of the bootstrap.
    verbose : int, default=1
        Show a progress bar if the work takes over two seconds.

    Returns
    -------
    comparison : DataFrame
        A row for each model and for "majority", best first, from the pooled predictions. `f1` is
        the models' `score`, and `difference` its gap to the best row on the same resampled users;
        both have `_low` and `_high`. Then come each trait's macro-F1, the whole label's
        `accuracy`, and `fit_time` and `predict_time` in seconds a fold. The intervals cover the
        luck of who was tested, not of who was trained on. Regressors have a row for the
        training "mean", `r2` in place of `f1`, and Pearson's `r` in place of `accuracy`.

    Examples
    --------
    >>> from mbtikit import MBTIClassifier
    >>> from mbtikit.datasets import make_users
    >>> compare({"ours": MBTIClassifier()}, *make_users(60, random_state=0)).index.tolist()
    ['ours', 'majority']
    """
    regress = _are_regressors(estimators)
    MEMBER_MASK.check("mask", mask)
    rules.RANDOM_STATE.check("random_state", random_state)
    rules.integer(1).check("n_resamples", n_resamples)
    bootstrap.CONFIDENCE.check("confidence", confidence)
    target = Target.read_scores(y) if regress else _read_labels(estimators.values(), y, types)
    if has_text := not is_numeric(X):
        X = check_users(X)
        for name, estimator in estimators.items():
            for model in _already_fitted(estimator):
                refuse_seen_users(model, X, f"The prior or frozen model in {name!r}")
    else:
        require_text_to_mask(mask)
    rows = training_set(X, target, None, groups)[2]
    splits = _splits(cv, rows, random_generator(random_state))

    def jobs() -> Iterator[object]:
        with progress_bar(
            "compare" if verbose else None, len(estimators) * len(splits), "fit"
        ) as bar:
            for name, estimator in estimators.items():
                given = text_for(estimator, X, mask) if has_text else X
                for split in splits:
                    yield delayed(_run)(name, estimator, given, target, rows, split)
                    bar.update()

    runs = Parallel(n_jobs=n_jobs)(jobs())
    tested = np.concatenate([test for _, test in splits])
    predicted = np.concatenate([run.predicted for run in runs])
    if regress:
        tallies, others = _score_regressors(target, splits, predicted)
    else:
        tallies, others = _score_classifiers(target, tested, predicted)
    totals = bootstrap.resampled_totals(tallies, rows.groups[tested], n_resamples, random_state)
    by_trait = bootstrap.r2(totals) if regress else bootstrap.macro_f1(totals)
    scores, measure = by_trait.mean(axis=2), "r2" if regress else "f1"
    times = np.reshape([run[1:] for run in runs], (len(estimators), -1, 2)).mean(axis=1)
    columns = {
        **bootstrap.with_interval(measure, scores, confidence),
        **bootstrap.with_interval(
            "difference", scores - scores[:, [scores[0].argmax()]], confidence
        ),
        **(dict(zip(target.names, by_trait[0].T, strict=True)) if len(target.names) > 1 else {}),
        **others,
        "fit_time": [*times[:, 0], 0.0],
        "predict_time": [*times[:, 1], 0.0],
    }
    table = pd.DataFrame(columns, pd.Index([*estimators, _BASELINES[regress]], name="model"))
    return table.sort_values(measure, ascending=False, kind="stable")


def _are_regressors(estimators: Mapping[str, BaseEstimator]) -> bool:
    is_dict = isinstance(estimators, Mapping) and len(estimators) > 0
    regress = is_dict and REGRESSOR.accepts(next(iter(estimators.values())))
    if not is_dict or _BASELINES[regress] in estimators:
        raise ValueError(
            f"estimators must be a dict such as {{'svm': model}}, without the name "
            f"{_BASELINES[regress]!r}; got {estimators!r}."
        )
    for name, estimator in estimators.items():
        (REGRESSOR if regress else CLASSIFIER).check(f"estimators[{name!r}]", estimator)
    return regress


def _already_fitted(estimator: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield the models inside that cloning does not reset: frozen ones, and priors."""
    for part in parts_of(estimator):
        if isinstance(part, FrozenEstimator):
            yield part
            continue
        listed = (values for name, values in candidates_of(part) if name.split("__")[-1] == "prior")
        for prior in chain([part.prior] if isinstance(part, MBTIClassifier) else [], *listed):
            if isinstance(prior, str | os.PathLike):
                yield load(prior)


def _read_labels(
    estimators: Iterable[BaseEstimator], y: ArrayLike, types: Sequence[str] | None
) -> Target:
    """Read y as the models will, so that the table holds their own `score`."""
    parts = [parts_of(estimator) for estimator in estimators]
    given = (getattr(part, "types", None) for each in parts for part in each)
    types = next((each for each in (types, *given) if each is not None), None)
    wrapped = [any(isinstance(part, MultiTraitWrapper) for part in each) for each in parts]
    target = Target.read(y, types, guess=any(wrapped))
    if target.guessed and not all(wrapped):
        raise ValueError(
            f"MultiTraitWrapper reads 0..15 as types, and the other models as plain labels, so "
            f"their scores cannot be compared. {TYPES_HINT}"
        )
    target.require_two_classes()
    return target


def _splits(
    cv: int | BaseCrossValidator | Iterable[Split], rows: Rows, rng: np.random.Generator
) -> list[Split]:
    if not isinstance(cv, Integral):
        return rows.checked_splits(check_cv(cv, rows.labels, classifier=True))
    rules.integer(2).check("cv", cv)
    if rows.n_authors < int(cv):
        raise ValueError(f"cv={cv} needs at least {cv} authors, but there are {rows.n_authors}.")
    fold = rows.spread(rng) % int(cv)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(cv)]


def _run(
    name: str, estimator: BaseEstimator, X: UsersLike, target: Target, rows: Rows, split: Split
) -> _Run:
    (train, test), model = split, clone(estimator)
    try:
        start = time.perf_counter()
        fit_member(model, take_rows(X, train), rows.take(train), weighted=False, y=target.y[train])
        fitted = time.perf_counter()
        predicted = np.reshape(model.predict(take_rows(X, test)), target.y[test].shape)
    except Exception as error:
        error.add_note(f"This came from the model named {name!r}.")
        raise
    return _Run(predicted, fitted - start, time.perf_counter() - fitted)


def _score_classifiers(
    target: Target, tested: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return (users, models, traits, ...) tallies of the models' predictions, end to end."""
    n_models = len(predicted) // len(tested)
    answers = Answers.like(target, target.y[np.tile(tested, n_models)], predicted)
    # One answer for all the folds: if each chose its own, the mix would seem to have some skill.
    majority = answers.of_majority().predicted[: len(tested)]
    by_model = np.stack([*np.split(answers.predicted, n_models), majority], axis=1)
    answers = answers._replace(truth=answers.truth[: len(tested), None], predicted=by_model)
    return answers.outcomes(), {"accuracy": (answers.truth == by_model).all(axis=2).mean(axis=0)}


def _score_regressors(
    target: Target, splits: list[Split], predicted: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    truth = target.matrix[np.concatenate([test for _, test in splits])]
    means = [np.tile(target.matrix[train].mean(axis=0), (len(test), 1)) for train, test in splits]
    by_model = np.stack([*predicted.reshape(-1, *truth.shape), np.vstack(means)], axis=1)
    tallies = bootstrap.moments(truth[:, None], by_model)
    return tallies, {"r": bootstrap.pearson_r(tallies.sum(axis=0)).mean(axis=1)}
