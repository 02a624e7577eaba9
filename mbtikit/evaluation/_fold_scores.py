"""Score several models' out-of-fold predictions, all together and fold by fold."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mbtikit._core import scoring
from mbtikit._core.rules import RandomState
from mbtikit._core.target import Target

_OWN_COLUMNS = {"model", "repeat", "fold", "row", "f1", "r2", "r", "accuracy", "difference"}


class Fold(NamedTuple):
    repeat: int
    number: int
    train: np.ndarray
    test: np.ndarray


class Run(NamedTuple):
    """One model on one fold."""

    model: str
    fold: Fold
    predicted: np.ndarray
    fit_time: float
    predict_time: float


class Comparison(NamedTuple):
    """What ``compare(..., details=True)`` returns.

    Attributes
    ----------
    table : DataFrame
        The usual table.
    folds : DataFrame
        A row for each `model`, `repeat` and `fold`, with its scores and times.
    predictions : DataFrame
        A row for each `model`, `repeat` and tested `row` of X, with its `fold` and what was
        `predicted`; for a table of traits, a column for each.
    """

    table: pd.DataFrame
    folds: pd.DataFrame
    predictions: pd.DataFrame


def summarize(
    runs: list[Run],
    target: Target,
    authors: np.ndarray,
    confidence: float,
    n_resamples: int,
    random_state: RandomState,
) -> Comparison:
    """Score the runs, which go model after model, each through the same folds."""
    models = list(dict.fromkeys(run.model for run in runs))
    folds = [run.fold for run in runs if run.model == models[0]]
    tested = np.concatenate([fold.test for fold in folds])
    predicted = np.concatenate([run.predicted for run in runs])
    # Tallies are (tested rows, models and then the baseline, traits, ...); their sums give scores.
    if target.kind == "scores":
        baseline, measure, score = "mean", "r2", scoring.r2
        tallies, other_measure = _tally_scores(target, folds, tested, predicted)
    else:
        baseline, measure, score = "majority", "f1", scoring.macro_f1
        tallies, other_measure = _tally_labels(target, len(models), tested, predicted)
    clashes = not _OWN_COLUMNS.isdisjoint(target.names)
    traits = [f"trait_{name}" if clashes else name for name in target.names]

    def trait_columns(by_trait: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(traits, by_trait.T, strict=True)) if len(traits) > 1 else {}

    names = pd.DataFrame(
        [(run.model, run.fold.repeat, run.fold.number) for run in runs],
        columns=["model", "repeat", "fold"],
    )
    times = {name: [getattr(run, name) for run in runs] for name in ("fit_time", "predict_time")}

    # The table: all folds pooled, with intervals.
    by_trait = score(scoring.resampled_totals(tallies, authors[tested], n_resamples, random_state))
    scores = by_trait.mean(axis=2)
    columns = {
        **scoring.with_interval(measure, scores, confidence),
        **scoring.with_interval("difference", scores - scores[:, [scores[0].argmax()]], confidence),
        **trait_columns(by_trait[0]),
        **other_measure,
        **pd.DataFrame(times).groupby(names.model).mean().reindex([*models, baseline]).fillna(0),
    }
    table = pd.DataFrame(columns, pd.Index([*models, baseline], name="model"))
    table = table.sort_values(measure, ascending=False, kind="stable")

    # The details: each run's own scores, and each prediction.
    ends = np.cumsum([len(fold.test) for fold in folds])[:-1]
    totals = np.stack([part.sum(axis=0) for part in np.split(tallies, ends)], axis=1)
    by_run = score(totals[:-1]).reshape(len(runs), -1)
    of_runs = {measure: by_run.mean(axis=1), **trait_columns(by_run), **times}
    rows = names.loc[names.index.repeat([len(run.predicted) for run in runs])]
    rows = rows.reset_index(drop=True).assign(row=np.tile(tested, len(models)))
    said = pd.DataFrame(predicted, columns=["predicted"] if predicted.ndim == 1 else traits)
    return Comparison(table, names.assign(**of_runs), rows.join(said.infer_objects()))


def _tally_labels(
    target: Target, n_models: int, tested: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    answers = scoring.Answers.like(target, target.y[np.tile(tested, n_models)], predicted)
    # One answer for all folds: if each chose its own, the mix would seem to have some skill.
    majority = answers.of_majority().predicted[: len(tested)]
    by_model = np.stack([*np.split(answers.predicted, n_models), majority], axis=1)
    answers = answers._replace(truth=answers.truth[: len(tested), None], predicted=by_model)
    return answers.outcomes(), {"accuracy": (answers.truth == by_model).all(axis=2).mean(axis=0)}


def _tally_scores(
    target: Target, folds: list[Fold], tested: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    scores, truth = target.matrix, target.matrix[tested]
    means = [np.tile(scores[fold.train].mean(axis=0), (len(fold.test), 1)) for fold in folds]
    by_model = np.stack([*predicted.reshape(-1, *truth.shape), np.vstack(means)], axis=1)
    tallies = scoring.moments(truth[:, None], by_model)
    return tallies, {"r": scoring.pearson_r(tallies.sum(axis=0)).mean(axis=1)}
