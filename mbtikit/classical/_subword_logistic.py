from dataclasses import replace
from typing import Literal

import numpy as np
from sklearn.preprocessing import StandardScaler

from mbtikit._core import rules
from mbtikit._core.class_weights import ClassWeight, TraitWeight
from mbtikit._core.estimator import RandomState, public
from mbtikit._core.logistic import Linear, best_C, fit_logistic
from mbtikit._core.rows import Rows
from mbtikit.classical._base import INNER_FOLDS
from mbtikit.classical._features import Matrix
from mbtikit.classical._linear import LinearClassifier
from mbtikit.text._embedder import SubwordEmbedder
from mbtikit.text._masking import Mask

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

    _rules = {
        "C": rules.POSITIVE | rules.one_of("auto"),
        "standardize": rules.BOOLEAN,
        "embedder": rules.instance_of("a SubwordEmbedder", SubwordEmbedder) | rules.NONE,
    }

    def __init__(
        self,
        *,
        C: float | Literal["auto"] = "auto",
        standardize: bool = True,
        embedder: SubwordEmbedder | None = None,
        class_weight: ClassWeight = "auto",
        mask: Mask = "types",
        random_state: RandomState = 0,
    ) -> None:
        self.C = C
        self.standardize = standardize
        self.embedder = embedder
        self.class_weight = class_weight
        self.mask = mask
        self.random_state = random_state

    def _extractor(self, n_authors: int) -> SubwordEmbedder:
        return self.embedder or SubwordEmbedder(
            pooling="words", dim=300, learning_rate=0.1, mask=None, random_state=self.random_state
        )

    def _fit_head(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> None:
        if self.C == "auto":
            weighted = replace(rows, weights=rows.class_weights(class_weight))
            folds = rows.folds(INNER_FOLDS, rng)
            self.C_ = best_C(self._logistic, features, weighted, _CANDIDATE_CS, folds)
        else:
            self.C_ = self.C
        super()._fit_head(features, rows, class_weight, rng)

    def _solve(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> Linear:
        weighted = replace(rows, weights=rows.class_weights(class_weight))
        return self._logistic(features, weighted, self.C_)

    def _logistic(self, features: np.ndarray, rows: Rows, C: float) -> Linear:
        """Fit as liblinear does: each class against the rest, penalising the intercept too."""
        features, n_classes = features.astype(np.float64), rows.labels.max() + 1
        mean, scale = np.zeros(features.shape[1]), 1.0
        if self.standardize:
            scaler = StandardScaler().fit(features, sample_weight=rows.weights)
            mean, scale = scaler.mean_, scaler.scale_
        with_constant = np.column_stack([(features - mean) / scale, np.ones(len(features))])
        options = {"fit_intercept": False, "solver": "newton-cg", "tol": 1e-6}
        weights = np.vstack(
            [
                fit_logistic(with_constant, rows.relabel(rows.labels == label), C, **options).coef
                for label in ([1] if n_classes == 2 else range(n_classes))
            ]
        )
        coef = weights[:, :-1] / scale
        return Linear(coef, weights[:, -1] - coef @ mean)
