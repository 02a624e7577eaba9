"""Write a model's scores as weights on the features of text, where they are that."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import MaxAbsScaler, Normalizer, StandardScaler

from mbtikit._core.classifier import class_scores
from mbtikit.meta._nesting import transformers_of
from mbtikit.meta._questions import through, unwrap
from mbtikit.text._base import FeatureExtractor, TextRewriter

# Each of these multiplies a feature by some factor, so that it stays one term's.
_SCALERS = (TfidfTransformer, Normalizer, MaxAbsScaler, StandardScaler)
type Extractor = FeatureExtractor | CountVectorizer


class Block(NamedTuple):
    """One extractor's features, which take up `columns` of the model's input."""

    rewrite: Callable[[object], Any]
    extractor: Extractor
    columns: slice


@dataclass(frozen=True)
class LinearForm:
    """A score that is ``coef`` times the blocks' features after the `scalers`, plus a constant."""

    blocks: list[Block]
    scalers: list[BaseEstimator]
    coef: np.ndarray


class Reading(NamedTuple):
    """The step in which one of our models masks the text and drops what it cannot read."""

    model: BaseEstimator

    def transform(self, X: object) -> object:
        return self.model.readable(X)


def linear_forms(
    model: BaseEstimator, before: list[Any] | None = None
) -> list[LinearForm | None] | None:
    """Return each output's form (None for a constant), or None unless all are linear in text."""
    has_prior = getattr(unwrap(model)[1], "prior_model_", None) is not None
    return None if has_prior else own_forms(model, before)


def own_forms(
    model: BaseEstimator, before: list[Any] | None = None
) -> list[LinearForm | None] | None:
    """Return `linear_forms`, leaving out what any prior adds."""
    steps, predictor = unwrap(model)
    steps = [*(before or []), *steps]
    if isinstance(predictor, TunedThresholdClassifierCV | FixedThresholdClassifier):
        return linear_forms(predictor.estimator_, steps)
    if hasattr(predictor, "readable") and getattr(predictor, "reads_text_", True):
        steps.append(Reading(predictor))
    if hasattr(predictor, "estimators_") and hasattr(predictor, "target_"):
        constant = predictor.target_.constant_answers()
        by_trait = [
            [None] if trait in constant else linear_forms(member, steps)
            for trait, member in enumerate(predictor.estimators_)
        ]
        return [forms[0] for forms in by_trait if forms] if all(by_trait) else None
    if hasattr(predictor, "linear_form"):
        extractors, coef = predictor.linear_form()
        steps.append(extractors)
    elif (coef := _foreign_coef(predictor)) is None:
        return None
    forms = [_form(steps, row) for row in coef]
    return forms if all(forms) else None


def relative_to_mean(forms: list[LinearForm]) -> list[LinearForm]:
    """Return a form for each rival class, less what all share, which changes no answer."""
    coef = class_scores(np.column_stack([form.coef for form in forms])).T
    return [LinearForm(forms[0].blocks, forms[0].scalers, row) for row in coef - coef.mean(axis=0)]


def _foreign_coef(classifier: BaseEstimator) -> np.ndarray | None:
    """Return the weights of a scikit-learn classifier's log-odds or decision scores."""
    n_classes = len(classifier.classes_)
    if isinstance(classifier, MultinomialNB):
        coef = classifier.feature_log_prob_
        return np.diff(coef, axis=0) if n_classes == 2 else coef
    scores_are_linear = (
        n_classes > 2
        or isinstance(classifier, LogisticRegression)
        or getattr(classifier, "loss", None) == "log_loss"
        or not hasattr(classifier, "predict_proba")
    )
    if not (scores_are_linear and hasattr(classifier, "coef_")):
        return None
    coef = np.atleast_2d(dense(classifier.coef_))
    # A one-against-one model has a row for each pair of classes.
    return coef if len(coef) == (1 if n_classes == 2 else n_classes) else None


def _form(steps: list[Any], coef: np.ndarray) -> LinearForm | None:
    scalers: list[BaseEstimator] = []
    while steps and isinstance(steps[-1], _SCALERS):
        steps, scalers = steps[:-1], [steps[-1], *scalers]
    blocks, start, coef = [], 0, coef.astype(np.float64)
    for (*rewriters, extractor), weight in _branches(steps) if steps else []:
        rewrites = all(isinstance(step, TextRewriter | Reading) for step in rewriters)
        extracts = isinstance(extractor, FeatureExtractor | CountVectorizer)
        if not (rewrites and extracts) or (weight != 1 and scalers):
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


def _width(extractor: Extractor) -> int:
    return len(extractor.idf_ if hasattr(extractor, "idf_") else extractor.get_feature_names_out())


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
