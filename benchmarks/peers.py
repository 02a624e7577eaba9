"""What people write today, in plain scikit-learn."""

import re

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

TRAITS = ("EI", "SN", "TF", "JP")
_CODES = re.compile("[ie][sn][tf][jp]s?", re.IGNORECASE)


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
    LogisticRegression(class_weight="balanced", solver="lbfgs"),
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
