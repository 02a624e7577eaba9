import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import BaseCrossValidator, PredefinedSplit, check_cv
from sklearn.utils.parallel import Parallel, delayed

from mbtikit._core import rules
from mbtikit._core.estimator import random_generator
from mbtikit._core.mbti import TYPES_HINT
from mbtikit._core.messages import progress_bar
from mbtikit._core.rows import Rows
from mbtikit._core.rules import RandomState
from mbtikit._core.saving import load
from mbtikit._core.scoring import CONFIDENCE
from mbtikit._core.target import Target
from mbtikit._core.users import UsersLike, take_rows
from mbtikit.classical._mbti import MBTIClassifier
from mbtikit.classical._prior import refuse_seen_users
from mbtikit.evaluation._fold_scores import Comparison, Fold, Run, summarize
from mbtikit.meta._member_fitting import CLASSIFIER, REGRESSOR, fit_member
from mbtikit.meta._member_input import MEMBER_MASK, MemberMask, text_for, training_input, users_in
from mbtikit.meta._nesting import candidates_of, guesses_types, parts_of, stated_types

Split = tuple[np.ndarray, np.ndarray]


def compare(
    estimators: Mapping[str, BaseEstimator],
    X: UsersLike,
    y: ArrayLike,
    *,
    cv: int | BaseCrossValidator | Iterable[Split] = 5,
    n_repeats: int = 1,
    details: bool = False,
    groups: ArrayLike | None = None,
    mask: MemberMask = "auto",
    types: Sequence[str] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
    verbose: int = 1,
) -> pd.DataFrame | Comparison:
    """Cross-validate models on the same folds, and say which differences are real.

    Parameters
    ----------
    estimators : dict of str to estimator
        Classifiers, or else regressors, by name. They are cloned. Users on whom a prior or a
        `FrozenEstimator` among them was trained are refused.
    X : sequence of users, a numeric matrix, or a frame for a `ColumnTransformer`
        The users.
    y : array-like of shape (n_users,) or (n_users, n_traits)
        Their types, other labels or table of two-class traits; for regressors, their scores.
    cv : int, splitter or iterable of (train, test), default=5
        An integer gives shuffled, stratified folds, however rare a type.
    n_repeats : int, default=1
        Number of runs, whose predictions are pooled. Each run after the first gives every
        `random_state` inside the models a new seed, and deals an integer `cv` anew.
    details : bool, default=False
        Return a `Comparison`, which adds each fold's scores and the out-of-fold predictions.
    groups : array-like of shape (n_users,), default=None
        Each row's author, such as `audit` finds. An author stays on one side of every split,
        the models' inner ones included, and is resampled whole. Users with the same posts count as
        one author; where a splitter divides them, the copies are left out of training.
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
        Seed of the folds, the repeats and the bootstrap.
    verbose : int, default=1
        Show a progress bar if the work takes over two seconds.

    Returns
    -------
    comparison : DataFrame or Comparison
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
    rules.integer(1).check("n_repeats", n_repeats)
    rules.BOOLEAN.check("details", details)
    CONFIDENCE.check("confidence", confidence)
    target = Target.read_scores(y) if regress else _read_labels(estimators.values(), y, types)
    X, target, rows = training_input(estimators.values(), X, target, mask, None, groups)
    for name, estimator in estimators.items():
        for model in _already_fitted(estimator):
            refuse_seen_users(model, users_in(X), f"The prior or frozen model in {name!r}")
    rng = random_generator(random_state)
    folds = _folds(cv, n_repeats, rows, rng)
    seeds = [None, *rng.integers(2**31, size=n_repeats - 1).tolist()]

    def jobs() -> Iterator[object]:
        n_fits = len(estimators) * len(folds)
        with progress_bar("compare" if verbose else None, n_fits, "fit") as bar:
            for name, estimator in estimators.items():
                given = text_for(estimator, X, mask)
                for fold in folds:
                    model = _reseeded(estimator, seeds[fold.repeat])
                    yield delayed(_run)(name, model, given, target, rows, fold)
                    bar.update()

    runs = Parallel(n_jobs=n_jobs)(jobs())
    found = summarize(runs, target, rows.groups, confidence, n_resamples, random_state)
    return found if details else found.table


def _are_regressors(estimators: Mapping[str, BaseEstimator]) -> bool:
    is_dict = isinstance(estimators, Mapping) and len(estimators) > 0
    regress = is_dict and REGRESSOR.accepts(next(iter(estimators.values())))
    baseline = "mean" if regress else "majority"
    if not is_dict or baseline in estimators:
        raise ValueError(
            f"estimators must be a dict such as {{'svm': model}}, without the name "
            f"{baseline!r}; got {estimators!r}."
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
    types = stated_types(*estimators) if types is None else types
    wrapped = list(map(guesses_types, estimators))
    target = Target.read(y, types, guess=any(wrapped))
    if target.guessed and not all(wrapped):
        raise ValueError(
            f"MultiTraitWrapper reads 0..15 as types, and the other models as plain labels, so "
            f"their scores cannot be compared. {TYPES_HINT}"
        )
    target.require_two_classes()
    return target


def _folds(
    cv: int | BaseCrossValidator | Iterable[Split],
    n_repeats: int,
    rows: Rows,
    rng: np.random.Generator,
) -> list[Fold]:
    if isinstance(cv, Integral):
        rules.integer(2).check("cv", cv)
        if (n_authors := rows.n_authors) < int(cv):
            raise ValueError(f"cv={cv} needs at least {cv} authors, but there are {n_authors}.")
        deals = (rows.spread(rng) % cv for _ in range(n_repeats))
        repeats = [list(PredefinedSplit(fold_of_row).split()) for fold_of_row in deals]
    else:
        repeats = [rows.checked_splits(check_cv(cv, rows.labels, classifier=True))] * n_repeats
    return [
        Fold(repeat, number, *split)
        for repeat, splits in enumerate(repeats)
        for number, split in enumerate(splits)
    ]


def _reseeded(estimator: BaseEstimator, seed: int | None) -> BaseEstimator:
    """Return a clone with `seed` for each `random_state` in it; None leaves them as they are."""
    model = clone(estimator)
    names = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    return model if seed is None or not names else model.set_params(**dict.fromkeys(names, seed))


def _run(
    name: str, model: BaseEstimator, X: UsersLike, target: Target, rows: Rows, fold: Fold
) -> Run:
    train, test = fold.train, fold.test
    try:
        start = time.perf_counter()
        y = target.take(train) if _needs_every_class(model, target) else target.y[train]
        fit_member(model, take_rows(X, train), y, rows.take(train), weighted=False)
        fitted = time.perf_counter()
        predicted = np.reshape(model.predict(take_rows(X, test)), target.y[test].shape)
    except Exception as error:
        error.add_note(f"This came from the model named {name!r}.")
        raise
    return Run(name, fold, predicted, fitted - start, time.perf_counter() - fitted)


def _needs_every_class(model: BaseEstimator, target: Target) -> bool:
    """Say whether to pass y as a `Target`, which knows the classes that a fold may lack."""
    if isinstance(model, FrozenEstimator) or not hasattr(model, "assess"):
        return False
    types = stated_types(model)
    same_types = types is not None and list(types) == target.types
    return target.kind == "table" or target.guessed or same_types
