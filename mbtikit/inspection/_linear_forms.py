"""Write a model's scores as weights on the features of text, where they are that."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import MaxAbsScaler, Normalizer, StandardScaler

from mbtikit.meta._member_scores import assess_binary
from mbtikit.meta._nesting import (
    binary_outputs,
    has_binary_outputs,
    target_of,
    through,
    transformers_of,
    unwrap,
)
from mbtikit.text._base import FeatureExtractor
from mbtikit.text._type_masker import TypeMasker

# These only rescale each feature, so a feature still belongs to one term after them.
_SCALERS = (TfidfTransformer, Normalizer, MaxAbsScaler, StandardScaler)
type Extractor = FeatureExtractor | CountVectorizer


class ExtractorColumns(NamedTuple):
    """An extractor, the steps before it, and which `columns` of the model's input it gives."""

    rewriters: list[Any]
    extractor: Extractor
    columns: slice


class LinearForm(NamedTuple):
    """A score that is ``coef`` times the blocks' features after the `scalers`, plus a constant."""

    blocks: list[ExtractorColumns]
    scalers: list[BaseEstimator]
    coef: np.ndarray


class LinearPart(NamedTuple):
    """For each output's name, its form and the factor by which that counts in the model."""

    forms: dict[str, LinearForm | None]
    gains: pd.Series


class MaskingStep(NamedTuple):
    """The step in which one of our models masks the text and drops what it cannot read."""

    model: BaseEstimator

    def transform(self, X: object) -> object:
        return self.model.readable(X)


def linear_parts(
    model: BaseEstimator, user: object = None, before: Sequence[Any] = ()
) -> tuple[list[LinearPart], bool]:
    """Return a model's linear parts, its own and its prior's, and whether they are all of it.

    The gains are those for `user`, an X of one row; without one, for a typical amount of text.
    """
    steps, predictor = unwrap(model)
    X, before = None if user is None else through(steps, user), [*before, *steps]
    names = list(binary_outputs(target_of(predictor)))
    if not has_binary_outputs(predictor):
        return [], False
    words = getattr(predictor, "words_", None)
    if words is not None and predictor.settings_["max_posts"] is not None:
        return [], False  # its words are those of only some posts
    forms = linear_forms(predictor if words is None else words, before, ignore_prior=True)
    if forms is None:
        return [], False
    gains = pd.Series(1.0, names)
    if X is not None:
        by_user = assess_binary(predictor, X).gains if words is None else predictor.word_gains(X)
        gains[:] = by_user[0]
    own = LinearPart(dict(zip(names, forms, strict=True)), gains)
    if (prior := getattr(predictor, "prior_model_", None)) is None:
        return [own], words is None
    read = None if X is None else predictor.readable(X).as_strings()
    inner, is_whole = linear_parts(prior, read, [*before, MaskingStep(predictor)])
    trust = gains * predictor.prior_coef_
    inherited = [
        LinearPart({name: part.forms[name] for name in names}, part.gains[names] * trust)
        for part in inner
    ]
    return [own, *inherited], is_whole


def linear_forms(
    model: BaseEstimator, before: Sequence[Any] = (), *, ignore_prior: bool = False
) -> list[LinearForm | None] | None:
    """Return each output's form (None for a constant), or None unless all are linear in text.

    `before` are the steps that the text goes through to reach this model.
    """
    steps, predictor = unwrap(model)
    steps = [*before, *steps]
    if getattr(predictor, "prior_model_", None) is not None and not ignore_prior:
        return None
    if isinstance(predictor, TunedThresholdClassifierCV | FixedThresholdClassifier):
        return linear_forms(predictor.estimator_, steps)
    if hasattr(predictor, "readable") and getattr(predictor, "reads_text_", True):
        steps.append(MaskingStep(predictor))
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
    """Return the form of `coef` after these steps, if they only mask, extract and scale."""
    scalers: list[BaseEstimator] = []
    while steps and isinstance(steps[-1], _SCALERS):
        steps, scalers = steps[:-1], [steps[-1], *scalers]
    blocks, start, coef = [], 0, coef.astype(np.float64)
    for (*rewriters, extractor), weight in _branches(steps) if steps else []:
        rewrites = all(isinstance(step, TypeMasker | MaskingStep) for step in rewriters)
        extracts = isinstance(extractor, FeatureExtractor | CountVectorizer)
        if not (rewrites and extracts) or (weight != 1 and scalers):
            return None
        columns = slice(start, start := start + _width(extractor))
        coef[columns] *= weight
        blocks.append(ExtractorColumns(rewriters, extractor, columns))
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
    # `idf_` is as long, and spares making a string of every term.
    return len(extractor.idf_ if hasattr(extractor, "idf_") else extractor.get_feature_names_out())


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
