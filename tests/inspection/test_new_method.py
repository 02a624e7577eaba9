"""A method that the package has never heard of is explained and compared like its own."""

import numpy as np

from mbtikit import MultiTraitWrapper
from mbtikit._core.logistic import Linear
from mbtikit.classical._linear import LinearClassifier
from mbtikit.evaluation import compare
from mbtikit.inspection import explain, top_terms


class MeanDifference(LinearClassifier):
    def __init__(self, *, vectorizer=None, class_weight="auto", mask="types", random_state=0):
        self.vectorizer, self.class_weight = vectorizer, class_weight
        self.mask, self.random_state = mask, random_state

    def _solve(self, features, rows, class_weight, rng):
        first, second = (features[rows.labels == c].mean(axis=0)[None] for c in (0, 1))
        return Linear(second - first, np.zeros(1))


def test_it_is_explained_and_compared(users):
    model = MultiTraitWrapper(MeanDifference())
    assert compare({"toy": model}, *users[:2], cv=2).f1["toy"] > 0.9
    words = explain(model.fit(*users[:2]), ["the day", "a proof"]).words
    assert words.word[words.TF.idxmax()] == "proof"
    assert "party" in top_terms(model).query("letter == 'E'").term.tolist()
