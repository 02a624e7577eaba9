"""Look through searches, Pipelines and the wrapper to the parts that do the work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import MaxAbsScaler, Normalizer, StandardScaler
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.target import TRAITS, TYPES_HINT, types_of
from mbtikit.classical._linear import LinearClassifier
from mbtikit.classical._mbti import MBTIClassifier
from mbtikit.meta._multitrait import MultiTraitWrapper
from mbtikit.meta._nesting import steps_and_last, transformers_of
from mbtikit.text._base import FeatureExtractor, TextRewriter

# Each of these multiplies a feature by some factor, so that it stays one term's.
SCALERS = (TfidfTransformer, Normalizer, MaxAbsScaler, StandardScaler)


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers that X goes through, and the classifier at the end."""
    steps, classifier = steps_and_last(model)
    check_is_fitted(classifier)
    return steps, classifier


def through(steps: list[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def class_types(classifier: Any) -> np.ndarray | None:
    if hasattr(classifier, "_class_types"):
        return classifier._class_types
    return types_of(np.array(classifier.classes_.tolist()), None)


def sides(classifier: Any) -> dict[str, tuple[Any, Any]]:
    """Name each two-sided question that a classifier answers, and its (+, -) answers."""
    if getattr(classifier, "_types_guessed", False):
        raise ValueError(f"This model's labels are not known to be MBTI types. {TYPES_HINT}")
    if class_types(classifier) is not None:
        return {trait: (trait[0], trait[1]) for trait in TRAITS}
    labels = classifier.classes_.tolist()
    if len(labels) == 2:
        return {"label": (labels[1], labels[0])}
    return {str(label): (label, f"not {label}") for label in labels}


class Block(NamedTuple):
    """One extractor's features, which take up `columns` of the classifier's input."""

    rewrite: Callable[[Any], Any]
    extractor: Any
    columns: slice


@dataclass(frozen=True)
class LinearForm:
    """A score that is ``coef`` times the blocks' features after the `scalers`, plus a constant."""

    blocks: list[Block]
    scalers: list[Any]
    coef: np.ndarray


def linear_forms(model: Any) -> list[LinearForm | None] | None:
    """Return each side's form (None for a constant), or None unless all are linear in the text."""
    steps, classifier = unwrap(model)
    if isinstance(classifier, MBTIClassifier):
        forms = [_form([*steps, classifier.features_], coef) for coef in classifier.coef_]
        return forms if (classifier._has_trait_heads or len(forms) == 1) and all(forms) else None
    if not isinstance(classifier, MultiTraitWrapper):
        form = _binary_form(steps, classifier)
        return [form] if form and len(sides(classifier)) == 1 else None
    if classifier._reads_text:
        steps = [*steps, _Preparation(classifier)]
    forms = [_binary_form(steps, member) for member in classifier.estimators_]
    linear = [form or trait in classifier._constant_poles for trait, form in enumerate(forms)]
    return forms if all(linear) else None


def class_forms(model: Any) -> list[LinearForm | None] | None:
    """Return the form of each class's own score, for linear models of many classes."""
    steps, classifier = unwrap(model)
    if not hasattr(classifier, "coef_"):
        return None
    steps += [classifier.features_] if hasattr(classifier, "features_") else []
    coef = np.atleast_2d(dense(classifier.coef_))
    coef = coef if len(coef) > 1 else np.outer([0, 1], coef)
    if len(coef) != len(getattr(classifier, "_head_classes", classifier.classes_)):
        return None
    forms: list[LinearForm | None] = [None] * len(classifier.classes_)
    # What all classes share changes no answer.
    codes = range(len(forms)) if len(coef) == len(forms) else classifier._head_classes
    for code, row in zip(codes, coef - coef.mean(axis=0), strict=False):
        forms[code] = _form(steps, row)
    return forms


@dataclass(frozen=True)
class _Preparation:
    wrapper: MultiTraitWrapper

    def transform(self, X: Any) -> Any:
        return self.wrapper._prepare(X)


def _binary_form(steps: list[Any], model: Any) -> LinearForm | None:
    inner, classifier = unwrap(model)
    steps = steps + inner
    if isinstance(classifier, TunedThresholdClassifierCV | FixedThresholdClassifier):
        return _binary_form(steps, classifier.estimator_)
    if len(classifier.classes_) != 2:
        return None
    if isinstance(classifier, LinearClassifier):
        return _form([*steps, classifier.features_], classifier.coef_[0])
    if isinstance(classifier, MultinomialNB):
        return _form(steps, np.diff(classifier.feature_log_prob_, axis=0)[0])
    scores_are_linear = (
        isinstance(classifier, LogisticRegression)
        or getattr(classifier, "loss", None) == "log_loss"
        or not hasattr(classifier, "predict_proba")
    )
    if scores_are_linear and hasattr(classifier, "coef_"):
        return _form(steps, dense(classifier.coef_).ravel())
    return None


def _form(steps: list[Any], coef: np.ndarray) -> LinearForm | None:
    scalers: list[Any] = []
    while steps and isinstance(steps[-1], SCALERS):
        steps, scalers = steps[:-1], [steps[-1], *scalers]
    blocks, start, coef = [], 0, coef.astype(np.float64)
    for (*rewriters, extractor), weight in _branches(steps) if steps else []:
        rewrites = all(isinstance(step, TextRewriter | _Preparation) for step in rewriters)
        if not (rewrites and isinstance(extractor, FeatureExtractor | CountVectorizer)):
            return None
        if weight != 1 and scalers:
            return None
        columns = slice(start, start := start + _width(extractor))
        coef[columns] *= weight
        blocks.append(Block(partial(through, rewriters), extractor, columns))
    return LinearForm(blocks, scalers, coef) if blocks else None


def _branches(steps: list[Any]) -> list[tuple[list[Any], float]]:
    """Return each path from the text to some features, and the weight of those."""
    *before, last = steps
    if isinstance(last, list):
        return [([*before, extractor], 1) for extractor in last]
    if not isinstance(last, FeatureUnion):
        return [(steps, 1)]
    weights = last.transformer_weights or {}
    return [
        (before + transformers_of(branch), weights.get(name, 1))
        for name, branch in last.transformer_list
        if branch != "drop"
    ]


def _width(extractor: Any) -> int:
    return len(extractor.idf_ if hasattr(extractor, "idf_") else extractor.get_feature_names_out())


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
