"""What the benchmarks share: timing, folds and table rows."""

import time
import warnings

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from mbtikit import TRAITS
from mbtikit.metrics import trait_f1_score


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def race(*works, repeats=3):
    """Return the best time of each piece of work, taking turns so that drift hits all alike."""
    return np.min([[timed(work)[0] for work in works] for _ in range(repeats)], axis=0)


def folds(y):
    """The first fold's test users were kept out of all tuning."""
    with warnings.catch_warnings(action="ignore"):
        return list(StratifiedKFold(4, shuffle=True, random_state=0).split(y, y))


def take(X, rows):
    return [X[row] for row in rows]


def fit_predict(estimator, X, y, split):
    train, test = split
    return clone(estimator).fit(take(X, train), y[train]).predict(take(X, test))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def report(file, work, ours, theirs, note=""):
    result = f"{ours:.3g} s against {theirs:.3g} s: {theirs / ours:.2f}x"
    row(file, work, f"{result}; {note}" if note else result)


def trait_scores(y, predicted):
    return [f"{100 * trait_f1_score(y, predicted, trait=trait):.1f}" for trait in (*TRAITS, None)]
