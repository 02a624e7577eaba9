import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from mbtikit._core import rules
from mbtikit._core.classifier import class_scores
from mbtikit.inspection._linear_forms import LinearForm, linear_forms, linear_parts
from mbtikit.meta._nesting import binary_outputs, has_binary_outputs, target_of, unwrap


def top_terms(model: BaseEstimator, n: int = 10) -> pd.DataFrame:
    """Return the terms to which a linear model gives most weight, for each answer.

    Character n-grams are left out if the model has words too.

    Parameters
    ----------
    model : fitted classifier or `TraitRegressor`
        It is linear in words, and may be a Pipeline, a search or a `MultiTraitWrapper`.
    n : int, default=10
        Most terms for each answer.

    Returns
    -------
    terms : DataFrame
        The `trait`, the `letter` or label, the `term`, and its `weight` towards that letter.

    Examples
    --------
    >>> from mbtikit import MBTIClassifier
    >>> from mbtikit.datasets import make_users
    >>> terms = top_terms(MBTIClassifier().fit(*make_users(random_state=0)), n=5)
    >>> sorted(terms.term[terms.letter == "T"])
    ['analysis', 'argument', 'evidence', 'logic', 'proof']
    """
    rules.integer(1).check("n", n)
    predictor = unwrap(model)[1]
    target, (parts, is_linear) = target_of(predictor), linear_parts(model)
    by_answer = []
    if is_linear:
        for name, (plus, minus) in binary_outputs(target).items():
            if each := [_weights(form, p.gains[name]) for p in parts if (form := p.forms[name])]:
                weights = _summed(each)
                by_answer += [(name, plus, weights), (name, minus, -weights)]
    elif not has_binary_outputs(predictor) and (found := linear_forms(model)):
        forms, labels = list(filter(None, found)), target.classes[target.present].tolist()
        coef = class_scores(np.column_stack([form.coef for form in forms])).T
        # A weight that all rival classes share changes no answer, so it is taken off.
        for label, row in zip(labels, coef - coef.mean(axis=0), strict=False):
            by_answer.append(("label", label, _weights(forms[0]._replace(coef=row))))
    rows = []
    for trait, answer, weights in by_answer:
        best = weights.iloc[np.argsort(-weights.to_numpy())[:n]]
        rows += [(trait, answer, term, weight) for term, weight in best.items() if weight > 0]
    if not rows:
        raise ValueError(
            f"This {type(predictor).__name__} has no weight for each term. top_terms needs a "
            "linear model of words; explain works with any model."
        )
    return pd.DataFrame(rows, columns=["trait", "letter", "term", "weight"])


def _weights(form: LinearForm, gain: float = 1.0) -> pd.Series:
    coef = gain * form.coef
    for scaler in form.scalers:
        if getattr(scaler, "scale_", None) is not None:
            coef = coef / scaler.scale_
    words = [
        b for b in form.blocks if getattr(b.extractor, "analyzer", "") not in ("char", "char_wb")
    ]
    blocks = [
        extractor.term_weights(coef[columns])
        if hasattr(extractor, "term_weights")
        else pd.Series(coef[columns], extractor.get_feature_names_out())
        for _, extractor, columns in words or form.blocks
    ]
    return _summed(blocks)


def _summed(blocks: list[pd.Series]) -> pd.Series:
    blocks = [block for block in blocks if len(block)] or blocks[:1]
    return blocks[0] if len(blocks) == 1 else pd.concat(blocks).groupby(level=0, sort=False).sum()
