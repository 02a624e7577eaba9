from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from mbtikit._core.calibration import Calibration
from mbtikit._core.estimator import fit_method, public, random_generator
from mbtikit._core.rows import Rows, TraitWeight, training_set, weights_by_trait
from mbtikit._core.rules import NonNegativeFloat, PositiveFloat, PositiveInt
from mbtikit._core.target import Target
from mbtikit._core.users import UsersLike, check_users
from mbtikit.classical._base import Matrix
from mbtikit.classical._linear import LinearClassifier, LinearHead
from mbtikit.text._vectorizer import PostVectorizer

# The intercept's feature is 1 for everyone, so it oscillates at rates that suit sparse words.
_FASTEST_INTERCEPT = 0.2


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

    loss: Literal["softmax", "hinge"] = "softmax"
    alpha: NonNegativeFloat = 0.0003
    learning_rate: PositiveFloat = 30.0
    schedule: Literal["inverse", "constant"] = "inverse"
    batch_size: PositiveInt = 32
    max_epochs: PositiveInt = 10
    vectorizer: PostVectorizer | None = None
    equalize: bool = False

    @property
    def gives_log_odds(self) -> bool:  # type: ignore[override]
        return self.loss == "softmax"

    def solve(
        self, features: Matrix, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> LinearHead:
        return self._descend(features, labels, weights, rng).model()

    def _fit_head(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> None:
        self._keep_progress(self._descend(*self._weighted(features, rows, class_weight, rng), rng))
        self.class_totals_: np.ndarray = np.bincount(rows.labels, rows.weights)
        self.feature_mean_, self.rows_seen_ = _mean(features), len(rows)

    def _descend(
        self, features: Matrix, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> Descent:
        blank = _blank(labels.max() + 1, features.shape[1])
        descent = Descent(blank, features, _mean(features), self.loss, self.alpha, 0)
        for _ in range(self.max_epochs):
            self._run_epoch(descent, labels, weights, rng)
        return descent

    def _keep_progress(self, descent: Descent) -> None:
        self.keep_head(descent.model())
        self.n_steps_ = descent.steps

    def _run_epoch(
        self, descent: Descent, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> None:
        decay = self.alpha * self.learning_rate if self.schedule == "inverse" else 0
        order = rng.permutation(len(labels))
        # Even batches: a last one of a few users would end every epoch on a noisy step.
        for batch in np.array_split(order, -(-len(order) // self.batch_size)):
            rate = self.learning_rate / (1 + decay * descent.steps)
            descent.step(batch, labels[batch], weights[batch], rate)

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
            first = self.training_features(users, rows.groups)
            self.features_, self.scripts_, features = first.extractor, first.scripts, first.matrix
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
        descent = Descent(self.fitted_head(), features, mean, self.loss, self.alpha, self.n_steps_)
        self._run_epoch(descent, rows.labels, weights, random_generator(self.random_state))
        self._keep_progress(descent)
        self.class_totals_, self.feature_mean_, self.rows_seen_ = totals, mean, seen
        return self

    def _start_blank(self, classes: ArrayLike | None, n_features: int) -> None:
        if classes is None:
            raise ValueError("The first partial_fit needs classes=, every label that will occur.")
        n_classes = len(self._keep_target(Target.read(classes)).classes)
        self.keep_head(_blank(n_classes, n_features))
        self.calibration_ = Calibration.fixed(np.zeros(len(self.raw_intercept_)))
        self.class_totals_, self.feature_mean_ = np.zeros(n_classes), np.zeros(n_features)
        self.rows_seen_ = self.n_steps_ = 0


def _mean(features: Matrix) -> np.ndarray:
    return features.mean(axis=0, dtype=np.float64)


def _blank(n_classes: int, n_features: int) -> LinearHead:
    n_outputs = 1 if n_classes == 2 else n_classes
    return LinearHead(np.zeros((n_outputs, n_features)), np.zeros(n_outputs))


def _gradient(loss: str, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    if loss == "softmax":
        return (expit(scores) if scores.shape[1] == 1 else softmax(scores, axis=1)) - targets
    signs = 2 * targets - 1
    return -signs * (signs * scores < 1)


class Descent:
    """A linear model in training on `features`; `steps` counts its minibatches so far.

    Steps are taken as if the features were centred on `mean`. The optimum is the same, but the
    words that everyone writes no longer force a tiny learning rate.
    """

    def __init__(
        self,
        start: LinearHead,
        features: Matrix,
        mean: np.ndarray,
        loss: str,
        alpha: float,
        steps: int,
    ) -> None:
        # In the weights' precision, or every step would convert them twice.
        self._features = features.astype(np.float64)
        self._loss, self._alpha, self._mean = loss, alpha, mean
        self._overlaps = self._features @ self._mean
        self._mean_overlap = self._mean @ self._mean
        # The coefficients are _shrinkage * (_sparse - outer(_mean, _dense)), so that neither the
        # penalty nor the centring has to touch every one of them at every step.
        self._sparse = np.array(start.coef.T, np.float64, order="C")
        self._dense = np.zeros(len(start.intercept))
        self._shrinkage = 1.0
        self._mean_score = self._mean @ self._sparse
        self._centred_intercept = start.intercept + self._mean_score
        self.steps = steps

    def model(self) -> LinearHead:
        coef = self._shrinkage * (self._sparse - np.outer(self._mean, self._dense))
        return LinearHead(coef.T, self._centred_intercept - self._mean_score)

    def step(self, batch: np.ndarray, labels: np.ndarray, weights: np.ndarray, rate: float) -> None:
        """Take a step on the rows in `batch`, whose labels and weights these are."""
        features = self._features[batch]
        overlaps = self._overlaps[batch]
        outputs = np.arange(len(self._dense))
        targets = labels[:, None] == (outputs if len(outputs) > 1 else 1)
        scores = self._shrinkage * (features @ self._sparse - np.outer(overlaps, self._dense))
        scores += self._centred_intercept - self._mean_score
        slopes = _gradient(self._loss, scores, targets) * (weights[:, None] / len(batch))
        self._shrink(max(1 - rate * self._alpha, 0))
        moves = -rate / self._shrinkage * slopes
        sizes = np.diff(features.indptr)
        for column, by_row in zip(self._sparse.T, moves.T, strict=True):
            np.add.at(column, features.indices, features.data * by_row.repeat(sizes))
        self._dense += moves.sum(axis=0)
        self._mean_score -= rate * (overlaps - self._mean_overlap) @ slopes
        self._centred_intercept -= min(rate, _FASTEST_INTERCEPT) * slopes.sum(axis=0)
        self.steps += 1

    def _shrink(self, factor: float) -> None:
        self._mean_score *= factor
        self._shrinkage *= factor
        if self._shrinkage < 1e-6:
            self._sparse *= self._shrinkage
            self._dense *= self._shrinkage
            self._shrinkage = 1.0
