"""What a fitted model answers, whichever library it comes from."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.target import Target
from mbtikit.meta._nesting import steps_and_last


def unwrap(model: BaseEstimator) -> tuple[list[BaseEstimator], BaseEstimator]:
    """Return the transformers that X goes through, and the fitted predictor at the end."""
    steps, predictor = steps_and_last(model)
    check_is_fitted(predictor)
    return steps, predictor


def through(steps: list[BaseEstimator], X: object) -> object:
    for step in steps:
        X = step.transform(X)
    return X


def target_of(predictor: BaseEstimator) -> Target:
    if hasattr(predictor, "target_"):
        predictor.target_.require_known_answers()
        return predictor.target_
    if not isinstance(getattr(predictor, "classes_", None), np.ndarray):
        raise ValueError(
            f"This {type(predictor).__name__} cannot be inspected. Of other libraries' models, "
            "only a classifier of one label can, alone or in MultiTraitWrapper."
        )
    return Target.read(predictor.classes_)


def sides_of(target: Target) -> dict[str, tuple[object, object]]:
    """Name each two-sided question that a model answers, and its (+, -) answers."""
    if target.kind == "scores":
        return dict.fromkeys(target.names, ("high", "low"))
    answers = [each.tolist() for each in target.answers]
    if len(answers[0]) > 2:
        return {str(label): (label, f"not {label}") for label in answers[0]}
    return {name: (plus, minus) for name, (minus, plus) in zip(target.names, answers, strict=True)}


def has_output_per_side(predictor: BaseEstimator) -> bool:
    """Say whether the model scores `sides_of` its target, and not many rival classes."""
    target = target_of(predictor)
    is_binary = target.kind == "labels" and len(target.classes) == 2
    return is_binary or target.kind == "scores" or getattr(predictor, "per_trait_", False)
