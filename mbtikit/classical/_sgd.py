from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from mbtikit._core import rules
from mbtikit._core.calibration import Calibration
from mbtikit._core.class_weights import ClassWeight, TraitWeight, weights_by_trait
from mbtikit._core.estimator import RandomState, fit_method, public, random_generator
from mbtikit._core.logistic import Linear
from mbtikit._core.rows import Rows, training_set
from mbtikit._core.target import Target
from mbtikit._core.users import UsersLike, check_users
from mbtikit.classical._base import VECTORIZER
from mbtikit.classical._features import Matrix
from mbtikit.classical._linear import LinearClassifier
from mbtikit.classical._sgd_steps import GRADIENTS, Descent
from mbtikit.text._masking import Mask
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
    mask : {"types", "jargon"}, list of str or None, default="types"
        What to remove first; see `TypeMasker`. A `vectorizer` that masks more prevails.
    random_state : int, RandomState or None, default=0
        Seed of the order of the users, the inner folds and `equalize`.

    Attributes
    ----------
    classes_, features_, coef_, intercept_, calibration_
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
    }

    def __init__(
        self,
        *,
        loss: Literal["softmax", "hinge"] = "softmax",
        alpha: float = 0.0003,
        learning_rate: float = 30.0,
        schedule: Literal["inverse", "constant"] = "inverse",
        batch_size: int = 32,
        max_epochs: int = 10,
        vectorizer: PostVectorizer | None = None,
        class_weight: ClassWeight = "auto",
        equalize: bool = False,
        mask: Mask = "types",
        random_state: RandomState = 0,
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

    def _gives_log_odds(self) -> bool:
        return self.loss == "softmax"

    def _solve(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> Linear:
        return self._descend(features, rows, class_weight, rng).model()

    def _fit_head(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> None:
        self._keep_progress(self._descend(features, rows, class_weight, rng))
        self.class_totals_: np.ndarray = np.bincount(rows.labels, rows.weights)
        self.feature_mean_, self.rows_seen_ = _mean(features), len(rows)

    def _descend(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> Descent:
        blank = _blank(rows.labels.max() + 1, features.shape[1])
        if self.equalize:
            features, rows = rows.equalized(features, rng)
        descent = Descent(blank, features, _mean(features), self.loss, self.alpha, 0)
        weights = rows.class_weights(class_weight)
        for _ in range(self.max_epochs):
            self._run_epoch(descent, rows.labels, weights, rng)
        return descent

    def _keep_progress(self, descent: Descent) -> None:
        self.raw_coef_, self.raw_intercept_ = descent.model()
        self.n_steps_ = descent.steps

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
    def partial_fit(
        self,
        X: UsersLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Make one more pass, over these users.

        The first call needs `classes`, every label that will occur, and fixes the vocabulary, so
        make it a large one. Classes are balanced over all calls so far; `equalize` is not
        applied, and the calibration stays as `fit` left it.
        """
        users, given, rows = training_set(check_users(X), Target.read(y), sample_weight, None)
        if hasattr(self, "raw_coef_"):
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise ValueError(
                    f"classes must stay {self.target_.classes.tolist()}; got {classes!r}."
                )
            features = self.features_.transform_masked(self.read(users))
        else:
            features = self._keep_features(self.training_features(users, rows.groups)).matrix
            self._start_blank(classes, features.shape[1])
        target = self.target_.as_one_label()
        if unknown := set(np.ravel(given.y).tolist()) - set(target.classes.tolist()):
            raise ValueError(
                f"y holds {sorted(unknown)}; the classes are {target.classes.tolist()}."
            )
        rows = rows.relabel(np.searchsorted(target.classes, given.y))
        totals = self.class_totals_ + np.bincount(rows.labels, rows.weights, len(target.classes))
        weights = rows.class_weights(weights_by_trait(self.class_weight, target)[0], totals)
        # Centred on its own mean, a call with one user would have no features left.
        seen = self.rows_seen_ + len(rows)
        mean = self.feature_mean_ + (_mean(features) - self.feature_mean_) * len(rows) / seen
        descent = Descent(self._head(), features, mean, self.loss, self.alpha, self.n_steps_)
        self._run_epoch(descent, rows.labels, weights, random_generator(self.random_state))
        self._keep_progress(descent)
        self.class_totals_, self.feature_mean_, self.rows_seen_ = totals, mean, seen
        return self

    def _start_blank(self, classes: ArrayLike | None, n_features: int) -> None:
        if classes is None:
            raise ValueError("The first partial_fit needs classes=, every label that will occur.")
        n_classes = len(self._keep_target(Target.read(classes)).classes)
        self.raw_coef_, self.raw_intercept_ = _blank(n_classes, n_features)
        self.calibration_ = Calibration.fixed(np.zeros(len(self.raw_intercept_)))
        self.class_totals_, self.feature_mean_ = np.zeros(n_classes), np.zeros(n_features)
        self.rows_seen_ = self.n_steps_ = 0


def _mean(features: Matrix) -> np.ndarray:
    return features.mean(axis=0, dtype=np.float64)


def _blank(n_classes: int, n_features: int) -> Linear:
    n_outputs = 1 if n_classes == 2 else n_classes
    return Linear(np.zeros((n_outputs, n_features)), np.zeros(n_outputs))
