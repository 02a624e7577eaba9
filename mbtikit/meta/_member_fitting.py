"""Fit a classifier that we know nothing about, as a wrapper or an evaluation must."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from mbtikit._core.rows import Rows, weights_by_trait
from mbtikit._core.rules import Rule
from mbtikit._core.target import Target
from mbtikit.meta._nesting import grids_of, parts_of


def _predictor_of(*kinds: str | None) -> Callable[[object], bool]:
    return lambda value: (
        not isinstance(value, type)
        and hasattr(value, "__sklearn_tags__")
        and (hasattr(type(value), "predict") or hasattr(value, "predict"))
        and get_tags(value).estimator_type in kinds
    )


CLASSIFIER = Rule("a scikit-learn classifier", _predictor_of("classifier", None))
REGRESSOR = Rule("a scikit-learn regressor", _predictor_of("regressor"))


def for_trait(estimator: BaseEstimator, trait: int, target: Target) -> BaseEstimator:
    """Clone `estimator`, re-keying any `class_weight` from answers to this trait's 0 and 1."""

    def by_position(weights: Any) -> Any:
        is_numbered = (
            target.kind == "types" and isinstance(weights, Mapping) and set(weights) <= {0, 1}
        )
        return weights if is_numbered else weights_by_trait(weights, target)[trait]

    member = clone(estimator)
    for part in parts_of(member):
        if isinstance(weights := part.get_params(deep=False).get("class_weight"), Mapping | list):
            part.set_params(class_weight=by_position(weights))
        for grid in grids_of(part):
            names = [name for name in grid if name.endswith("class_weight")]
            grid.update({name: list(map(by_position, grid[name])) for name in names})
    return member


def fit_member(
    member: BaseEstimator, X: object, y: ArrayLike | Target, rows: Rows, *, weighted: bool
) -> BaseEstimator:
    """Fit with the rows' weights, if `weighted`, and divide no author in the member's splits."""
    last, prefix = member, ""
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    if isinstance(last, FrozenEstimator):
        return member.fit(X, y)
    metadata = {"sample_weight": rows.weights} if weighted else {}
    learners = [part for part in parts_of(last) if is_classifier(part) or is_regressor(part)]
    if weighted and not any(has_fit_parameter(part, "sample_weight") for part in learners):
        raise ValueError(f"sample_weight was given, but {type(last).__name__}.fit takes none.")
    if rows.n_authors < len(rows):
        _split_by_author(last, rows)
        # Stacking would hand the groups to its last step too, whether or not that takes any.
        is_stacked = any(hasattr(part, "final_estimator") for part in learners)
        if any(has_fit_parameter(part, "groups") for part in learners) and not is_stacked:
            metadata["groups"] = rows.groups
    routed_by_user = get_config()["enable_metadata_routing"]
    is_direct = all(has_fit_parameter(last, name) for name in metadata) and not routed_by_user
    if not metadata or (is_direct and not hasattr(last, "estimators")):
        return member.fit(X, y, **{prefix + k: v for k, v in metadata.items()})
    # Only scikit-learn's routing reaches inside searches, ensembles and tuned thresholds.
    with config_context(enable_metadata_routing=True):
        for part in parts_of(member):
            if "groups" in metadata and has_fit_parameter(part, "groups"):
                part.set_fit_request(groups=True)
            if weighted and not routed_by_user:
                _request_weights(part)
        return member.fit(X, y, **metadata)


def _request_weights(part: BaseEstimator) -> None:
    """Have classifiers and scores use the weights, and transformers ignore them."""
    if has_fit_parameter(part, "sample_weight"):
        part.set_fit_request(sample_weight=is_classifier(part))
    if hasattr(part, "set_score_request"):
        part.set_score_request(sample_weight=True)
    scoring = getattr(part, "scoring", None)
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        part.set_params(scoring={name: _weighted(scorer) for name, scorer in scoring.items()})
    elif scoring is not None and hasattr(part, "estimator"):
        part.set_params(scoring=_weighted(scoring))


def _weighted(scoring: Any) -> Any:
    scorer = get_scorer(scoring)
    can_ask = hasattr(scorer, "set_score_request")
    return scorer.set_score_request(sample_weight=True) if can_ask else scorer


def _split_by_author(estimator: BaseEstimator, rows: Rows) -> None:
    """Replace the estimator's `cv`, if it has one, with splits that divide no author."""
    cv = estimator.get_params(deep=False).get("cv", "prefit")
    if cv is None or isinstance(cv, Integral):
        estimator.set_params(cv=rows.folds(int(cv or 5), np.random.default_rng(0)))
    elif isinstance(cv, float):
        estimator.set_params(cv=[rows.hold_out(cv, np.random.default_rng(0))])
    elif hasattr(cv, "get_n_splits"):
        estimator.set_params(cv=rows.checked_splits(cv))
