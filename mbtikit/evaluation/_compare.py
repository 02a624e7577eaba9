from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils.parallel import Parallel, delayed

from mbtikit._core import rules
from mbtikit._core.bootstrap import CONFIDENCE, macro_f1, outcomes, resampled_totals, with_interval
from mbtikit._core.estimator import random_generator
from mbtikit._core.progress import progress_bar
from mbtikit._core.rows import Rows, check_rows
from mbtikit._core.users import check_users
from mbtikit.evaluation._questions import Questions
from mbtikit.meta._member_fitting import CLASSIFIER, fit_member
from mbtikit.meta._member_input import text_for
from mbtikit.meta._text_or_numbers import count_rows, is_numeric, take_rows

if TYPE_CHECKING:
    import pandas as pd

_MAJORITY = "majority"


class _Run(NamedTuple):
    answers: np.ndarray
    fit_time: float
    predict_time: float


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    mask: str | None = "auto",
    types: Sequence[str] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
    verbose: int = 1,
) -> pd.DataFrame:
    """Cross-validate classifiers on the same folds, and say which differences are real.

    Parameters
    ----------
    estimators : dict of str to classifier
        The models, by name. They are cloned.
    X : sequence of users, or a numeric matrix
        The users.
    y : array-like of shape (n_users,)
        Their types, or any other labels.
    cv : int, splitter or iterable of (train, test), default=5
        An integer gives shuffled, stratified folds, however rare a type.
    groups : array-like of shape (n_users,), default=None
        Each row's author, such as `audit` finds. An author stays on one side of every split,
        the models' inner ones included, and is resampled whole.
    mask : {"auto", "types", "jargon"} or None, default="auto"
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
        luck of who was tested, not of who was trained on.

    Examples
    --------
    >>> from mbtikit import MBTIClassifier
    >>> from mbtikit.datasets import make_users
    >>> compare({"ours": MBTIClassifier()}, *make_users(60, random_state=0)).index.tolist()
    ['ours', 'majority']
    """
    _check_estimators(estimators)
    (rules.one_of("auto") | rules.MASK).check("mask", mask)
    rules.RANDOM_STATE.check("random_state", random_state)
    rules.integer(1).check("n_resamples", n_resamples)
    CONFIDENCE.check("confidence", confidence)
    if types is None:
        given = (getattr(estimator, "types", None) for estimator in estimators.values())
        types = next((each for each in given if each is not None), None)
    has_text = not is_numeric(X)
    X, questions = check_users(X) if has_text else X, Questions.read(y, types)
    rows = check_rows(count_rows(X), questions.target, None, groups)[0]
    splits = _splits(cv, rows, random_generator(random_state))
    inputs = {name: text_for(e, X, mask) if has_text else X for name, e in estimators.items()}
    jobs = [(name, split) for name in estimators for split in splits]
    results = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(_run)(
            name, estimators[name], inputs[name], questions, rows, split, groups is not None
        )
        for name, split in jobs
    )
    runs: dict[str, list[_Run]] = {name: [] for name in estimators}
    with progress_bar("compare" if verbose else None, len(jobs), "fit") as bar:
        for (name, _), run in zip(jobs, results, strict=True):
            runs[name].append(run)
            bar.update()
    runs[_MAJORITY] = [
        _Run(np.tile(questions.shares(train).argmax(axis=1), (len(test), 1)), 0.0, 0.0)
        for train, test in splits
    ]
    tested = np.concatenate([test for _, test in splits])
    answers = np.stack([np.vstack([run.answers for run in each]) for each in runs.values()], axis=1)
    truth = questions.truth[tested, None]
    tallies = outcomes(truth, answers, questions.n_answers)
    scores = macro_f1(resampled_totals(tallies, rows.groups[tested], n_resamples, random_state))
    by_trait = dict(zip(questions.names, scores[0].T, strict=True)) if questions.are_traits else {}
    right = (answers == truth).all(axis=2).mean(axis=0)
    return _table(runs, scores.mean(axis=2), by_trait | {"accuracy": right}, confidence)


def _check_estimators(estimators: Any) -> None:
    if not isinstance(estimators, Mapping) or not estimators or _MAJORITY in estimators:
        raise ValueError(
            f"estimators must be a dict such as {{'svm': model}}, without the name {_MAJORITY!r}; "
            f"got {estimators!r}."
        )
    for name, estimator in estimators.items():
        CLASSIFIER.check(f"estimators[{name!r}]", estimator)


def _splits(cv: Any, rows: Rows, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    if not isinstance(cv, Integral):
        return rows.checked_splits(check_cv(cv, rows.labels, classifier=True))
    rules.integer(2).check("cv", cv)
    rank = rows.spread(rng)
    if rank.max() + 1 < cv:
        raise ValueError(f"cv={cv} needs at least {cv} authors, but there are {rank.max() + 1}.")
    return [(np.flatnonzero(rank % cv != k), np.flatnonzero(rank % cv == k)) for k in range(cv)]


def _run(
    name: str,
    estimator: Any,
    X: Any,
    questions: Questions,
    rows: Rows,
    split: tuple[np.ndarray, np.ndarray],
    grouped: bool,
) -> _Run:
    train, test = map(np.asarray, split)
    model, y = clone(estimator), questions.target.classes[rows.labels[train]]
    try:
        start = time.perf_counter()
        fit_member(
            model, take_rows(X, train), rows.take(train), weighted=False, grouped=grouped, y=y
        )
        fitted = time.perf_counter()
        predicted = model.predict(take_rows(X, test))
    except Exception as error:
        error.add_note(f"This came from the model named {name!r}.")
        raise
    return _Run(questions.answered(predicted), fitted - start, time.perf_counter() - fitted)


def _table(
    runs: dict[str, list[_Run]], f1: np.ndarray, others: dict[str, np.ndarray], confidence: float
) -> pd.DataFrame:
    import pandas as pd

    times = np.array([[run[1:] for run in each] for each in runs.values()]).mean(axis=1)
    columns = {
        **with_interval("f1", f1, confidence),
        **with_interval("difference", f1 - f1[:, [f1[0].argmax()]], confidence),
        **others,
        "fit_time": times[:, 0],
        "predict_time": times[:, 1],
    }
    table = pd.DataFrame(columns, pd.Index(list(runs), name="model"))
    return table.sort_values("f1", ascending=False, kind="stable")
