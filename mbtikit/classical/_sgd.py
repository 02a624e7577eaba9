from __future__ import annotations

from typing import Any, Self

import numpy as np

from mbtikit._core import rules
from mbtikit._core.estimator import fit_method, public, random_generator
from mbtikit._core.rows import Rows, check_rows, weights_by_code
from mbtikit._core.target import Target
from mbtikit._core.users import check_users
from mbtikit.classical._base import VECTORIZER
from mbtikit.classical._linear import Linear, LinearClassifier
from mbtikit.classical._sgd_steps import GRADIENTS, Descent
from mbtikit.text._vectorizer import PostVectorizer


@public
class BagOfWordsSGDClassifier(LinearClassifier):
    """A linear model on a bag of words, trained by minibatch stochastic gradient descent.

    Parameters
    ----------
    loss : {"softmax", "hinge"}, default="softmax"
        Softmax regression, or a support vector machine (one class against the rest).
    alpha : float, default=0.0003
        Strength (lambda) of the L2 penalty.
    learning_rate : float, default=30.0
        The first step's rate. It suits TF-IDF; raw counts need about 0.1.
    schedule : {"inverse", "constant"}, default="inverse"
        "inverse" gives step t the rate 1 / (alpha (t + t0)), with t0 = 1 / (alpha learning_rate).
    batch_size : int, default=32
        Most users in each step.
    max_epochs : int, default=10
        Passes over the users.
    vectorizer : PostVectorizer or None, default=None
        The features. None is TF-IDF of words that at least 3 users write (fewer under 200 users).
    class_weight : {"auto", "balanced"}, dict or None, default="auto"
        As in `NaiveBayesClassifier`. Hinge scores become probabilities on inner folds regardless.
    equalize : bool, default=False
        Double and halve classes' training rows until no class is twice another.
    mask : {"types", "jargon"} or None, default="types"
        What to remove first; see `TypeMasker`. A `vectorizer` that masks more prevails.
    random_state : int, RandomState or None, default=0
        Seed of the order of the users, the inner folds and `equalize`.

    Attributes
    ----------
    classes_, features_, coef_, intercept_
        As in `TfidfSVMClassifier`.
    n_steps_ : int
        Minibatches trained on so far.

    Examples
    --------
    >>> from mbtikit import BagOfWordsSGDClassifier
    >>> model = BagOfWordsSGDClassifier(loss="hinge").fit(["tea", "coffee"], ["calm", "busy"])
    >>> model.partial_fit(["more tea"], ["calm"]).predict(["tea"]).tolist()
    ['calm']
    """

    _rules = {
        "loss": rules.one_of(*GRADIENTS),
        "alpha": rules.NON_NEGATIVE,
        "learning_rate": rules.POSITIVE,
        "schedule": rules.one_of("inverse", "constant"),
        "batch_size": rules.integer(1),
        "max_epochs": rules.integer(1),
        "vectorizer": VECTORIZER,
        "equalize": rules.BOOLEAN,
        "random_state": rules.RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        loss: str = "softmax",
        alpha: float = 0.0003,
        learning_rate: float = 30.0,
        schedule: str = "inverse",
        batch_size: int = 32,
        max_epochs: int = 10,
        vectorizer: PostVectorizer | None = None,
        class_weight: Any = "auto",
        equalize: bool = False,
        mask: str | None = "types",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.loss = loss
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.vectorizer = vectorizer
        self.class_weight = class_weight
        self.equalize = equalize
        self.mask = mask
        self.random_state = random_state

    def _fit_head(self, features: Any, rows: Rows, class_weight: Any) -> None:
        rng, steps = random_generator(self.random_state), []
        self._class_totals: np.ndarray = np.bincount(rows.labels, rows.weights)
        self._feature_mean, self._rows_seen = _mean(features), len(rows)
        blank = _blank(len(self._class_totals), features.shape[1])

        def solve(features: Any, rows: Rows) -> Linear:
            if self.equalize:
                features, rows = rows.equalized(features, rng)
            descent = Descent(blank, features, _mean(features), self.loss, self.alpha, 0)
            weights = rows.class_weights(class_weight)
            for _ in range(self.max_epochs):
                self._run_epoch(descent, rows.labels, weights, rng)
            steps.append(descent.steps)
            return descent.model()

        calibrate = class_weight == "auto" or self.loss == "hinge"
        self._fit_linear(solve, features, rows, rng, calibrate=calibrate)
        self.n_steps_ = steps[0]

    def _rate(self, step: int) -> float:
        decay = self.alpha * self.learning_rate if self.schedule == "inverse" else 0
        return self.learning_rate / (1 + decay * step)

    def _run_epoch(
        self, descent: Descent, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> None:
        order = rng.permutation(len(labels))
        # Even batches: a last one of a few users would end every epoch on a noisy step.
        batches = np.array_split(order, -(-len(order) // self.batch_size))
        descent.run_epoch(batches, labels, weights, self._rate)

    @fit_method
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one more pass, over these users.

        The first call needs `classes`, every label that will occur, and fixes the vocabulary, so
        make it a large one. Classes are balanced over all calls so far; `equalize` is not
        applied, and the probability scale and cut-off stay as `fit` left them.
        """
        users, given = check_users(X), Target.read(y)
        rows, kept = check_rows(len(users), given, sample_weight, None)
        if hasattr(self, "coef_"):
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise ValueError(f"classes must stay {self.classes_.tolist()}; got {classes!r}.")
            features = self.features_.transform(users.take(kept))
        else:
            self.features_, features = self._extract(users.take(kept))
            self._start_blank(classes, features.shape[1])
        learnable = self.classes_[self._head_classes]
        present = given.classes[rows.labels]
        if unknown := set(present.tolist()) - set(learnable.tolist()):
            raise ValueError(f"y holds {sorted(unknown)}; the classes are {learnable.tolist()}.")
        rows = rows.relabel(np.searchsorted(learnable, present))
        totals = self._class_totals + np.bincount(rows.labels, rows.weights, len(learnable))
        weights = rows.class_weights(weights_by_code(self.class_weight, learnable), totals)
        scale, cutoff = self._adjustment
        start = Linear(self.coef_ / scale, self.intercept_ / scale + cutoff)
        # Centred on its own mean, a call with one user would have no features left.
        seen = self._rows_seen + len(rows)
        mean = self._feature_mean + (_mean(features) - self._feature_mean) * len(rows) / seen
        descent = Descent(start, features, mean, self.loss, self.alpha, self.n_steps_)
        rng = random_generator(self.random_state)
        self._run_epoch(descent, rows.labels, weights, rng)
        self._store(descent.model())
        self._class_totals, self.n_steps_ = totals, descent.steps
        self._feature_mean, self._rows_seen = mean, seen
        return self

    def _start_blank(self, classes: Any, n_features: int) -> None:
        if classes is None:
            raise ValueError("The first partial_fit needs classes=, every label that will occur.")
        target = Target.read(classes)
        target.require_two_classes()
        self._store_classes(target)
        self._feature_mean, self._rows_seen = np.zeros(n_features), 0
        self._class_totals = np.zeros(len(target.classes))
        self._adjustment, self.n_steps_ = (1.0, 0.0), 0
        self._store(_blank(len(target.classes), n_features))


def _mean(features: Any) -> np.ndarray:
    return features.mean(axis=0, dtype=np.float64).A1


def _blank(n_classes: int, n_features: int) -> Linear:
    n_outputs = 1 if n_classes == 2 else n_classes
    return Linear(np.zeros((n_outputs, n_features)), np.zeros(n_outputs))
