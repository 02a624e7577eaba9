from typing import Annotated, Any, NamedTuple

import joblib
import numpy as np

from mbtikit._core import rules
from mbtikit._core.estimator import draw_seed, public
from mbtikit._core.messages import require
from mbtikit._core.rules import NJobs, NonNegativeFloat, PositiveFloat, PositiveInt
from mbtikit.classical._base import FeatureClassifier, Matrix, default_vectorizer
from mbtikit.text._vectorizer import PostVectorizer

_SHARE = rules.Rule("above 0 and at most 1", lambda v: rules.POSITIVE.accepts(v) and v <= 1)


@public
class TfidfXGBClassifier(FeatureClassifier):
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
    mask : {"types", "jargon"}, list of str or None, default="types"
        What to remove first; see `TypeMasker`. A `vectorizer` that masks more prevails.
    n_jobs : int, default=None
        xgboost's threads. None leaves the choice to xgboost, which uses every core.
    random_state : int, RandomState or None, default=0
        Seed of the sampling and the inner folds.

    Attributes
    ----------
    classes_, features_, calibration_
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

    n_estimators: PositiveInt = 600
    max_depth: PositiveInt = 2
    learning_rate: PositiveFloat = 0.05
    subsample: Annotated[float, _SHARE] = 0.7
    colsample_bytree: Annotated[float, _SHARE] = 0.02
    min_child_weight: NonNegativeFloat = 1.0
    max_bin: Annotated[int, rules.integer(2)] = 2
    vectorizer: PostVectorizer | None = None
    n_jobs: NJobs = None
    gives_log_odds = True

    def make_extractor(self, n_authors: int) -> PostVectorizer:
        require("xgboost", "xgboost")
        return self.vectorizer or default_vectorizer(n_authors).set_params(max_features=5000)

    def _threads(self) -> int:
        return 0 if self.n_jobs is None else joblib.effective_n_jobs(self.n_jobs)

    def solve(
        self, features: Matrix, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> _Trees:
        xgboost = require("xgboost", "xgboost")
        passed = ("max_depth", "learning_rate", "subsample", "colsample_bytree", "min_child_weight")
        params = {name: getattr(self, name) for name in passed}
        shared = {"max_bin": self.max_bin, "nthread": self._threads()}
        params |= shared | {"objective": "binary:logistic", "seed": draw_seed(rng)}
        if (n_classes := int(labels.max()) + 1) > 2:
            params |= {"objective": "multi:softprob", "num_class": n_classes}
        matrix = xgboost.QuantileDMatrix(features, labels, weight=weights, **shared)
        return _Trees(xgboost.train(params, matrix, self.n_estimators))

    def keep_head(self, head: _Trees) -> None:
        self.trees_ = bytes(head.booster.save_raw("ubj"))

    def fitted_head(self) -> _Trees:
        # Parsing the trees takes far longer than scoring one user.
        if (threads := self._threads()) not in self._prepared:
            parse = require("xgboost", "xgboost").Booster
            self._prepared[threads] = parse({"nthread": threads}, model_file=bytearray(self.trees_))
        return _Trees(self._prepared[threads])


class _Trees(NamedTuple):
    booster: Any

    def scores(self, features: Matrix) -> np.ndarray:
        margins = self.booster.inplace_predict(features, predict_type="margin")
        return margins.reshape(features.shape[0], -1)
