"""How `MultiTraitWrapper` fits and reads a classifier that it knows nothing about."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from mbtikit._classifier import BARELY, Classifier
from mbtikit._labels import Target
from mbtikit._training_set import Rows, weights_by_pole
from mbtikit.classical._base import ClassicalClassifier
from mbtikit.text._transformer import MasksText


def masks_itself(estimator: Any) -> bool:
    """Say whether the first thing to see the text is one of our estimators."""
    if isinstance(estimator, MasksText):
        return True
    if isinstance(estimator, Pipeline):
        return masks_itself(estimator.steps[0][1])
    inner = getattr(estimator, "estimator", None)
    return inner is not None and masks_itself(inner)


def for_trait(estimator: Any, trait: int, target: Target) -> Any:
    """Clone `estimator`, re-keying any `class_weight` from letters to this trait's 1 and 0."""
    member = clone(estimator)
    by_pole = {
        name: weights_by_pole(value, trait, target)
        for name, value in member.get_params().items()
        if name.rpartition("__")[2] == "class_weight"
        and isinstance(value, dict)
        and not set(value) <= {0, 1}
    }
    return member.set_params(**by_pole)


def fit_member(member: Any, X: Any, rows: Rows, *, weighted: bool, grouped: bool) -> Any:
    arguments = _weight_argument(member, rows.weights) if weighted else {}
    if grouped:
        arguments |= _keep_groups_together(member, rows)
    return member.fit(X, rows.labels, **arguments)


def _weight_argument(estimator: Any, weights: np.ndarray) -> dict[str, Any]:
    if get_config()["enable_metadata_routing"] or has_fit_parameter(estimator, "sample_weight"):
        return {"sample_weight": weights}
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{key}": weights for key in _weight_argument(last, weights)}
    if hasattr(estimator, "estimator"):
        return _weight_argument(estimator.estimator, weights)
    if hasattr(estimator, "estimators"):
        return {"sample_weight": weights}
    raise ValueError(f"sample_weight was given, but {type(estimator).__name__}.fit takes none.")


def _keep_groups_together(estimator: Any, rows: Rows) -> dict[str, Any]:
    """Give the groups to whatever splits the rows, and return the arguments that this needs."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{k}": value for k, value in _keep_groups_together(last, rows).items()}
    if has_fit_parameter(estimator, "groups"):
        return {"groups": rows.groups}
    cv = estimator.get_params(deep=False).get("cv", "prefit")
    if cv is None or isinstance(cv, Integral):
        estimator.set_params(cv=rows.folds(int(cv or 5), np.random.default_rng(0)))
    elif isinstance(cv, float):
        estimator.set_params(cv=[rows.hold_out(cv, np.random.default_rng(0))])
    elif hasattr(cv, "get_n_splits"):
        splits = list(cv.split(rows.labels, rows.labels, rows.groups))
        if any(np.isin(rows.groups[test], rows.groups[train]).any() for train, test in splits):
            raise ValueError(
                f"groups was given, but cv={cv!r} puts one author on both sides of a split. "
                "Use an integer or StratifiedGroupKFold."
            )
        estimator.set_params(cv=splits)
    return {}


class MarginReader:
    """Reads fitted members' scores for one X, running each transformer they share only once."""

    def __init__(self, X: Any) -> None:
        self._X = X
        self._outputs: dict[tuple[int, int], Any] = {}

    def margins(self, member: Any) -> np.ndarray:
        """Return log-odds, or else decision scores, positive just where `member` predicts 1."""
        X = self._X
        while True:
            if hasattr(member, "best_estimator_"):
                member = member.best_estimator_
            elif isinstance(member, Pipeline):
                for _, step in member.steps[:-1]:
                    X = self._transform(step, X)
                member = member.steps[-1][1]
            else:
                break
        if isinstance(member, ClassicalClassifier):
            scores = member._head_scores(self._transform(member.features_, X))
        elif isinstance(member, Classifier):
            scores = member._class_scores(X)
        else:
            return _foreign_margins(member, X)
        return scores[:, 1] - scores[:, 0]

    def _transform(self, step: Any, X: Any) -> Any:
        # "passthrough", None and samplers do nothing at prediction time.
        if not hasattr(step, "transform"):
            return X
        key = id(step), id(X)
        if key not in self._outputs:
            self._outputs[key] = step.transform(X)
        return self._outputs[key]


def _foreign_margins(member: Any, X: Any) -> np.ndarray:
    predicted = np.asarray(member.predict(X)) == 1
    method, cutoff = _response_and_cutoff(member)
    if method is None:
        return np.where(predicted, 1.0, -1.0)
    response = np.asarray(getattr(member, method)(X), dtype=np.float64)
    if method == "predict_proba":
        response = logit(np.clip(response[:, 1], 1e-15, 1 - 1e-15))
        cutoff = logit(np.clip(cutoff, 1e-15, 1 - 1e-15))
    # `predict` has the last word, since it may follow a rule that we cannot see.
    return np.where(
        predicted, np.maximum(response - cutoff, BARELY), np.minimum(response - cutoff, -BARELY)
    )


def _response_and_cutoff(member: Any) -> tuple[str | None, float]:
    method = next((m for m in ("predict_proba", "decision_function") if hasattr(member, m)), None)
    cutoff = "auto"
    if isinstance(member, TunedThresholdClassifierCV | FixedThresholdClassifier):
        method = method if member.response_method == "auto" else member.response_method
        cutoff = getattr(member, "best_threshold_", getattr(member, "threshold", cutoff))
    if cutoff == "auto":
        return method, 0.5 if method == "predict_proba" else 0.0
    return method, float(cutoff)
