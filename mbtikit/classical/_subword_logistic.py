from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from mbtikit._core import rules
from mbtikit._core.calibration import class_scores, log_loss
from mbtikit._core.estimator import public, random_generator
from mbtikit._core.rows import Rows
from mbtikit.classical._linear import Linear, LinearClassifier
from mbtikit.text._embedder import SubwordEmbedder

_STRENGTHS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)


@public
class SubwordLogisticClassifier(LinearClassifier):
    """L2 logistic regression (liblinear) on mean subword vectors, for any labels and language.

    Needs the `fasttext` extra, unless the embedder reads a text file of vectors.

    Parameters
    ----------
    C : float or "auto", default="auto"
        Inverse strength of the regularisation. "auto" chooses it on three inner folds.
    standardize : bool, default=True
        Give each dimension unit variance. Users' mean vectors differ so little that an unscaled
        model learns little.
    embedder : SubwordEmbedder or None, default=None
        The features. None trains one on the training posts, with ``pooling="words"``, 300
        dimensions and a learning rate of 0.1.
    class_weight : {"auto", "balanced"}, dict or None, default="auto"
        As in `TfidfSVMClassifier`.
    mask : {"types", "jargon"} or None, default="types"
        What to remove first; see `TypeMasker`. An `embedder` that masks more prevails.
    random_state : int, RandomState or None, default=0
        Seed of the inner folds and of the default embedder.

    Attributes
    ----------
    classes_, coef_, intercept_
        As in `TfidfSVMClassifier`; `coef_` applies to the embedder's unscaled output.
    features_ : SubwordEmbedder
        The fitted embedder.
    C_ : float
        The value of `C` that was used.

    Examples
    --------
    >>> from mbtikit import SubwordLogisticClassifier
    >>> from mbtikit.datasets import make_users
    >>> X, y = make_users(40, random_state=0)
    >>> SubwordLogisticClassifier().fit(X, [code[2] for code in y]).classes_.tolist()
    ['F', 'T']
    """

    _rules = {
        "C": rules.POSITIVE | rules.one_of("auto"),
        "standardize": rules.BOOLEAN,
        "embedder": rules.instance_of("a SubwordEmbedder", SubwordEmbedder) | rules.NONE,
        "random_state": rules.RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        C: float | str = "auto",
        standardize: bool = True,
        embedder: SubwordEmbedder | None = None,
        class_weight: Any = "auto",
        mask: str | None = "types",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.C = C
        self.standardize = standardize
        self.embedder = embedder
        self.class_weight = class_weight
        self.mask = mask
        self.random_state = random_state

    def _extractor(self, n_users: int) -> SubwordEmbedder:
        return self.embedder or SubwordEmbedder(
            pooling="words", dim=300, learning_rate=0.1, mask=None, random_state=self.random_state
        )

    def _fit_head(self, features: Any, rows: Rows, class_weight: Any) -> None:
        rng, features = random_generator(self.random_state), features.astype(np.float64)
        solve = partial(self._solve, class_weight=class_weight)
        if isinstance(self.C, str):
            # The ramp breaks a tie, as when there are too few users for folds, towards 1.
            losses = np.linspace(1e-9, 0, len(_STRENGTHS))
            for train, test in rows.folds(3, rng):
                weights = rows.class_weights(class_weight)[test]
                for index, C in enumerate(_STRENGTHS):
                    scores = solve(features[train], rows.take(train), C).scores(features[test])
                    losses[index] += log_loss(class_scores(scores), rows.labels[test], weights)
        self.C_ = _STRENGTHS[losses.argmin()] if isinstance(self.C, str) else self.C
        calibrate = class_weight == "auto"
        self._fit_linear(partial(solve, C=self.C_), features, rows, rng, calibrate=calibrate)

    def _solve(self, features: np.ndarray, rows: Rows, C: float, class_weight: Any) -> Linear:
        mean, scale = np.zeros(features.shape[1]), 1.0
        if self.standardize:
            scaler = StandardScaler().fit(features, sample_weight=rows.weights)
            mean, scale = scaler.mean_, scaler.scale_
        standard, weights = (features - mean) / scale, rows.class_weights(class_weight)
        n_classes = rows.labels.max() + 1
        # liblinear is binary: more classes are fitted one against the rest.
        fits = [
            LogisticRegression(C=C, solver="liblinear", random_state=0).fit(
                standard, rows.labels == label, weights
            )
            for label in ([1] if n_classes == 2 else range(n_classes))
        ]
        coef = np.vstack([fit.coef_ for fit in fits]) / scale
        return Linear(coef, np.hstack([fit.intercept_ for fit in fits]) - coef @ mean)
