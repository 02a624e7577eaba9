from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.svm import LinearSVC

from mbtikit._core import rules
from mbtikit._core.estimator import draw_seed, public, random_generator
from mbtikit._core.rows import Rows
from mbtikit.classical._base import VECTORIZER
from mbtikit.classical._linear import Linear, LinearClassifier
from mbtikit.text._vectorizer import PostVectorizer


@public
class TfidfSVMClassifier(LinearClassifier):
    """A linear support vector machine on TF-IDF features, with probabilities.

    Given types it is one 16-class model; inside `MultiTraitWrapper` it is four binary ones,
    which score better. Scores are scaled into probabilities on three inner folds.

    Parameters
    ----------
    C : float, default=0.3
        Inverse strength of the regularisation.
    vectorizer : PostVectorizer or None, default=None
        The features. None takes words that at least 3 users write (fewer under 200 users).
    class_weight : {"auto", "balanced"}, dict or None, default="auto"
        As in scikit-learn. "auto" is "balanced", and with two classes also moves the cut-off to
        where macro-F1 is best on the inner folds.
    mask : {"types", "jargon"} or None, default="types"
        What to remove first; see `TypeMasker`. A `vectorizer` that masks more prevails.
    random_state : int, RandomState or None, default=0
        Seed of the solver and the inner folds.

    Attributes
    ----------
    classes_ : ndarray
        The labels seen in `fit`.
    features_ : PostVectorizer
        The fitted vectorizer.
    coef_ : ndarray of shape (1 or n_classes, n_terms)
        Log-odds for each unit of each feature.
    intercept_ : ndarray of shape (1 or n_classes,)
        Log-odds of a user with no known words.

    Examples
    --------
    >>> from mbtikit import TfidfSVMClassifier
    >>> model = TfidfSVMClassifier().fit(["tea|||more tea", "coffee"], ["calm", "busy"])
    >>> model.predict([["some tea"]]).tolist()
    ['calm']
    """

    _rules = {"C": rules.POSITIVE, "vectorizer": VECTORIZER, "random_state": rules.RANDOM_STATE}

    def __init__(
        self,
        *,
        C: float = 0.3,
        vectorizer: PostVectorizer | None = None,
        class_weight: Any = "auto",
        mask: str | None = "types",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.C = C
        self.vectorizer = vectorizer
        self.class_weight = class_weight
        self.mask = mask
        self.random_state = random_state

    def _fit_head(self, features: Any, rows: Rows, class_weight: Any) -> None:
        rng = random_generator(self.random_state)
        # Tighter tolerances cost time and change no score.
        svm = LinearSVC(C=self.C, tol=0.1, dual=True, random_state=draw_seed(rng))

        def solve(features: Any, rows: Rows) -> Linear:
            svm.fit(features, rows.labels, rows.class_weights(class_weight))
            return Linear(svm.coef_, svm.intercept_)

        self._fit_linear(solve, features.astype(np.float64), rows, rng, calibrate=True)
