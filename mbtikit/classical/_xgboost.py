from __future__ import annotations

import functools
from typing import Any

import joblib
import numpy as np

from mbtikit._core import rules
from mbtikit._core.calibration import class_scores, fit_adjustment
from mbtikit._core.estimator import draw_seed, public, random_generator
from mbtikit._core.extras import require
from mbtikit._core.rows import Rows
from mbtikit.classical._base import VECTORIZER, ClassicalClassifier, default_vectorizer
from mbtikit.text._vectorizer import PostVectorizer

_SHARE = rules.Rule("above 0 and at most 1", lambda v: rules.POSITIVE.accepts(v) and v <= 1)


@public
class TfidfXGBClassifier(ClassicalClassifier):
    """Gradient-boosted trees on TF-IDF features. Needs the `xgboost` extra.

    Parameters
    ----------
    n_estimators : int, default=600
        Boosting rounds.
    max_depth : int, default=2
        Depth of each tree.
    learning_rate : float, default=0.05
        Weight of each new tree.
    subsample : float, default=0.7
        Share of the users that each tree sees.
    colsample_bytree : float, default=0.02
        Share of the terms that each tree sees.
    min_child_weight : float, default=1.0
        Least total curvature in a leaf.
    max_bin : int, default=2
        Most bins for the values of a term.
    vectorizer : PostVectorizer or None, default=None
        The features. None takes the 5,000 most frequent words.
    class_weight : {"auto", "balanced"}, dict or None, default="auto"
        As in `NaiveBayesClassifier`.
    mask : {"types", "jargon"} or None, default="types"
        What to remove first; see `TypeMasker`. A `vectorizer` that masks more prevails.
    n_jobs : int, default=None
        xgboost's threads. None leaves the choice to xgboost, which uses every core.
    random_state : int, RandomState or None, default=0
        Seed of the sampling and the inner folds.

    Attributes
    ----------
    classes_, features_
        As in `TfidfSVMClassifier`.
    trees_ : bytes
        The booster in xgboost's UBJSON format.

    Examples
    --------
    >>> from mbtikit import TfidfXGBClassifier
    >>> model = TfidfXGBClassifier().fit(["tea", "coffee"] * 20, ["calm", "busy"] * 20)
    >>> model.predict(["some tea"]).tolist()
    ['calm']
    """

    _rules = {
        "n_estimators": rules.integer(1),
        "max_depth": rules.integer(1),
        "learning_rate": rules.POSITIVE,
        "subsample": _SHARE,
        "colsample_bytree": _SHARE,
        "min_child_weight": rules.NON_NEGATIVE,
        "max_bin": rules.integer(2),
        "vectorizer": VECTORIZER,
        "n_jobs": rules.N_JOBS,
        "random_state": rules.RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        n_estimators: int = 600,
        max_depth: int = 2,
        learning_rate: float = 0.05,
        subsample: float = 0.7,
        colsample_bytree: float = 0.02,
        min_child_weight: float = 1.0,
        max_bin: int = 2,
        vectorizer: PostVectorizer | None = None,
        class_weight: Any = "auto",
        mask: str | None = "types",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.subsample = subsample
        self.colsample_bytree = colsample_bytree
        self.min_child_weight = min_child_weight
        self.max_bin = max_bin
        self.vectorizer = vectorizer
        self.class_weight = class_weight
        self.mask = mask
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _extractor(self, n_users: int) -> PostVectorizer:
        require("xgboost", "xgboost")
        return self.vectorizer or default_vectorizer(n_users).set_params(max_features=5000)

    def _threads(self) -> int:
        return 0 if self.n_jobs is None else joblib.effective_n_jobs(self.n_jobs)

    def _fit_head(self, features: Any, rows: Rows, class_weight: Any) -> None:
        xgboost, rng = require("xgboost", "xgboost"), random_generator(self.random_state)
        passed = ("max_depth", "learning_rate", "subsample", "colsample_bytree", "min_child_weight")
        params = {name: getattr(self, name) for name in passed}
        shared = {"max_bin": self.max_bin, "nthread": self._threads()}
        params |= shared | {"objective": "binary:logistic", "seed": draw_seed(rng)}
        if (n_classes := int(rows.labels.max()) + 1) > 2:
            params |= {"objective": "multi:softprob", "num_class": n_classes}

        def boost(features: Any, rows: Rows) -> Any:
            weights = rows.class_weights(class_weight)
            matrix = xgboost.QuantileDMatrix(features, rows.labels, weight=weights, **shared)
            return xgboost.train(params, matrix, self.n_estimators)

        self.trees_ = bytes(boost(features, rows).save_raw("ubj"))
        self._adjustment = (1.0, 0.0)
        if class_weight == "auto":
            self._adjustment = fit_adjustment(
                lambda train, test: _margins(
                    boost(features[train], rows.take(train)), features[test]
                ),
                rows,
                rng,
                tune=True,
            )

    def _head_scores(self, features: Any) -> np.ndarray:
        booster = _booster(self.trees_, self._threads())
        scale, cutoff = self._adjustment
        return class_scores(scale * (_margins(booster, features) - cutoff))


@functools.lru_cache(maxsize=16)
def _booster(trees: bytes, threads: int) -> Any:
    """Parsing the trees takes far longer than scoring one user."""
    return require("xgboost", "xgboost").Booster({"nthread": threads}, model_file=bytearray(trees))


def _margins(booster: Any, features: Any) -> np.ndarray:
    margins = booster.inplace_predict(features, predict_type="margin")
    return margins.astype(np.float64).reshape(features.shape[0], -1)
