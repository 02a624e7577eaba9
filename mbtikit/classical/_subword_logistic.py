from typing import Literal

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from mbtikit._core.calibration_fit import log_loss
from mbtikit._core.classifier import class_scores
from mbtikit._core.estimator import public
from mbtikit._core.rows import Rows, TraitWeight
from mbtikit._core.rules import PositiveFloat
from mbtikit.classical._base import INNER_FOLDS, Matrix
from mbtikit.classical._linear import LinearClassifier, LinearHead
from mbtikit.text._embedder import SubwordEmbedder

_CANDIDATE_CS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)


@public
class SubwordLogisticClassifier(LinearClassifier):
    """L2 logistic regression on mean subword vectors, for any labels and language.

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
    mask : {"types", "jargon"}, list of str or None, default="types"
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

    C: PositiveFloat | Literal["auto"] = "auto"
    standardize: bool = True
    embedder: SubwordEmbedder | None = None
    gives_log_odds = True

    def make_extractor(self, n_authors: int) -> SubwordEmbedder:
        return self.embedder or SubwordEmbedder(
            pooling="words", dim=300, learning_rate=0.1, mask=None, random_state=self.random_state
        )

    def _fit_head(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> None:
        self.C_ = self._best_C(features, rows, class_weight, rng) if self.C == "auto" else self.C
        super()._fit_head(features, rows, class_weight, rng)

    def _best_C(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> float:
        labels, weights = rows.labels, rows.class_weights(class_weight)
        # The ramp breaks a tie, as when there are too few users for folds, towards the last.
        losses = np.linspace(1e-9, 0, len(_CANDIDATE_CS))
        for train, test in rows.folds(INNER_FOLDS, rng):
            for index, C in enumerate(_CANDIDATE_CS):
                head = self._logistic(features[train], labels[train], weights[train], C)
                scores = class_scores(head.scores(features[test]))
                losses[index] += log_loss(scores, labels[test], weights[test])
        return _CANDIDATE_CS[losses.argmin()]

    def solve(
        self, features: Matrix, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> LinearHead:
        return self._logistic(features, labels, weights, self.C_)

    def _logistic(
        self, features: np.ndarray, labels: np.ndarray, weights: np.ndarray, C: float
    ) -> LinearHead:
        """Fit as liblinear does: each class against the rest, penalising the intercept too."""
        features, mean, scale = features.astype(np.float64), np.zeros(features.shape[1]), 1.0
        if self.standardize:
            scaler = StandardScaler().fit(features, sample_weight=weights)
            mean, scale = scaler.mean_, scaler.scale_
        with_constant = np.column_stack([(features - mean) / scale, np.ones(len(features))])
        model = LogisticRegression(
            alpha=1 / C, fit_intercept=False, solver="newton-cg", tol=1e-6, max_iter=1000
        )
        classes = [1] if labels.max() == 1 else range(labels.max() + 1)
        solved = np.vstack([model.fit(with_constant, labels == c, weights).coef_ for c in classes])
        coef = solved[:, :-1] / scale
        return LinearHead(coef, solved[:, -1] - coef @ mean)
