"""What a meta-estimator holds, and what the model at its end predicts."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.target import Target


def grids_of(estimator: BaseEstimator) -> list[dict[str, Any]]:
    grids = getattr(estimator, "param_grid", getattr(estimator, "param_distributions", []))
    return [grids] if isinstance(grids, dict) else grids


def candidates_of(estimator: BaseEstimator) -> list[tuple[str, Any]]:
    """Return each parameter that a search lists values for, and those values."""
    pairs = (pair for grid in grids_of(estimator) for pair in grid.items())
    return [(name, values) for name, values in pairs if isinstance(values, Iterable)]


def parts_of(estimator: BaseEstimator) -> list[BaseEstimator]:
    """Return an estimator, those inside it, and those that a search may put there."""
    if isinstance(estimator, FrozenEstimator):
        return [estimator]
    parts = [estimator, *estimator.get_params().values()]
    parts = [part for part in parts if isinstance(part, BaseEstimator)]
    listed = [value for part in parts for _, values in candidates_of(part) for value in values]
    return parts + [p for v in listed if isinstance(v, BaseEstimator) for p in parts_of(v)]


def unwrap(model: BaseEstimator) -> tuple[list[BaseEstimator], BaseEstimator]:
    """Return the transformers that X goes through in a fitted model, and the estimator after."""
    steps: list[BaseEstimator] = []
    while True:
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif isinstance(model, Pipeline):
            steps += [part for _, step in model.steps[:-1] for part in transformers_of(step)]
            model = model.steps[-1][1]
        else:
            return steps, model


def transformers_of(step: Any) -> list[BaseEstimator]:
    if isinstance(step, FrozenEstimator):
        return transformers_of(step.estimator)
    if isinstance(step, Pipeline):
        return [part for _, inner in step.steps for part in transformers_of(inner)]
    # "passthrough", None and samplers do nothing at prediction time.
    return [step] if hasattr(step, "transform") else []


def through(steps: list[BaseEstimator], X: object) -> object:
    for step in steps:
        X = step.transform(X)
    return X


def stated_types(*models: BaseEstimator) -> Sequence[str] | None:
    """Return what integer labels stand for, if any part of the models was told."""
    given = (getattr(part, "types", None) for model in models for part in parts_of(model))
    return next((types for types in given if types is not None), None)


def guesses_types(model: BaseEstimator) -> bool:
    """Say whether some part of the model takes exactly 0..15 for the types in order."""
    return any(getattr(part, "guesses_types", False) for part in parts_of(model))


def target_of(predictor: BaseEstimator) -> Target:
    check_is_fitted(predictor)
    if hasattr(predictor, "target_"):
        predictor.target_.require_known_answers()
        return predictor.target_
    if not isinstance(getattr(predictor, "classes_", None), np.ndarray):
        raise ValueError(
            f"This {type(predictor).__name__} cannot be inspected. Of other libraries' models, "
            "only a classifier of one label can, alone or in MultiTraitWrapper."
        )
    return Target.read(predictor.classes_)


def binary_outputs(target: Target) -> dict[str, tuple[object, object]]:
    """Name each output, with the answers that a positive and a negative score stand for."""
    if target.kind == "scores":
        return dict.fromkeys(target.names, ("high", "low"))
    answers = [each.tolist() for each in target.answers]
    if len(answers[0]) > 2:
        return {str(label): (label, f"not {label}") for label in answers[0]}
    return {name: (plus, minus) for name, (minus, plus) in zip(target.names, answers, strict=True)}


def has_binary_outputs(predictor: BaseEstimator) -> bool:
    """Say whether each output is scored on its own, and not as one of many rival classes."""
    target = target_of(predictor)
    is_binary = target.kind == "labels" and len(target.classes) == 2
    return is_binary or target.kind == "scores" or getattr(predictor, "per_trait_", False)
