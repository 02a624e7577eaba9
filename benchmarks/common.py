"""What the benchmarks share: timing, folds, the scikit-learn peers and table rows."""

import re
import time
import warnings

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

from mbtikit import TRAITS
from mbtikit.metrics import trait_f1_score

_CODES = re.compile("[ie][sn][tf][jp]s?", re.IGNORECASE)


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
    row(file, work, f"{ours:.3g} s", f"{theirs:.3g} s", f"{theirs / ours:.2f}x", note)


def trait_scores(y, predicted):
    return [f"{100 * trait_f1_score(y, predicted, trait=trait):.1f}" for trait in (*TRAITS, None)]


def plain_masking(X):
    """One string a user with the codes deleted, as people do it by hand."""
    return [_CODES.sub(" ", " ".join(posts)) for posts in X]


class Peer(BaseEstimator):
    """One vectorizer and four classifiers, in plain scikit-learn."""

    def __init__(self, vectorizer, classifier):
        self.vectorizer = vectorizer
        self.classifier = classifier

    def fit(self, X, y):
        self.vectorizer_ = clone(self.vectorizer)
        features = self.vectorizer_.fit_transform(plain_masking(X))
        self.classifiers_ = [
            clone(self.classifier).fit(features, [int(code[i] == trait[0]) for code in y])
            for i, trait in enumerate(TRAITS)
        ]
        return self

    def predict(self, X):
        features = self.vectorizer_.transform(plain_masking(X))
        letters = [
            np.where(classifier.predict(features), *trait)
            for classifier, trait in zip(self.classifiers_, TRAITS, strict=True)
        ]
        return np.array(["".join(user) for user in zip(*letters, strict=True)])


DEFAULT_PEER = Peer(TfidfVectorizer(), LinearSVC())
TUNED_PEER = Peer(
    TfidfVectorizer(sublinear_tf=True, min_df=3),
    LogisticRegression(class_weight="balanced", solver="liblinear"),
)
WIDE_PEER = Peer(
    make_union(
        TfidfVectorizer(sublinear_tf=True, min_df=3, ngram_range=(1, 2), token_pattern=r"\w+|\S"),
        TfidfVectorizer(
            sublinear_tf=True, min_df=3, ngram_range=(2, 5), analyzer="char_wb", lowercase=False
        ),
    ),
    TUNED_PEER.classifier,
)
