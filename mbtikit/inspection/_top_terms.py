from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from mbtikit._core import rules
from mbtikit.inspection._linear_forms import (
    LinearForm,
    linear_forms,
    linear_parts,
    relative_to_mean,
)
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
    rows = []
    for trait, answers, weights in _weights_by_question(model):
        values = weights.to_numpy()
        sides = zip(answers, (values, -values), strict=False)
        best = [(answer, at, side[at]) for answer, side in sides for at in _highest(side, n)]
        terms = weights.index.array.take(np.array([at for _, at, _ in best], int)).to_numpy()
        rows += [(trait, a, term, weight) for (a, _, weight), term in zip(best, terms, strict=True)]
    if not rows:
        raise ValueError(
            f"This {type(predictor).__name__} has no weight for each term. top_terms needs a "
            "linear model of words; explain works with any model."
        )
    return pd.DataFrame(rows, columns=["trait", "letter", "term", "weight"])


def _highest(values: np.ndarray, n: int) -> list[int]:
    """Return where the `n` highest positive values stand, highest first."""
    best = np.argpartition(values, -n)[-n:] if n < len(values) else np.arange(len(values))
    return [at for at in best[np.argsort(-values[best])].tolist() if values[at] > 0]


def _weights_by_question(model: BaseEstimator) -> Iterator[tuple[str, Sequence[object], pd.Series]]:
    """Yield each question, the answers that positive and negative weights favour, and those."""
    predictor = unwrap(model)[1]
    target, (parts, is_linear) = target_of(predictor), linear_parts(model)
    if is_linear:
        for name, answers in binary_outputs(target).items():
            each = [_weights(form, p.gains[name]) for p in parts if (form := p.forms[name])]
            yield name, answers, _summed(each or [pd.Series(dtype=float)])
    elif not has_binary_outputs(predictor) and (forms := linear_forms(model)):
        labels = target.classes[target.present].tolist()
        for label, form in zip(labels, relative_to_mean(list(filter(None, forms))), strict=False):
            yield "label", [label], _weights(form)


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
