from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mbtikit._core import rules
from mbtikit.inspection._linear_forms import LinearForm, class_forms, linear_forms, sides, unwrap
from mbtikit.text._counting.lexicon import entries_of
from mbtikit.text._embedder import SubwordEmbedder


def top_terms(model: Any, n: int = 10) -> pd.DataFrame:
    """Return the terms to which a linear model gives most weight, for each answer.

    Character n-grams are left out if the model has words too.

    Parameters
    ----------
    model : fitted classifier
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
    classifier = unwrap(model)[1]
    forms, answers = linear_forms(model), list(sides(classifier).items())
    if not forms and (forms := class_forms(model)):
        answers = [("label", (label,)) for label in classifier.classes_.tolist()]
    rows, terms_of = (
        [],
        functools.cache(lambda step: pd.Index(step.get_feature_names_out(), object)),
    )
    for (trait, letters), form in zip(answers, forms or [], strict=False):
        weights = _weights(form, terms_of) if form else pd.Series(dtype=float)
        for letter, sign in zip(letters, (1, -1), strict=False):
            values = sign * weights.to_numpy()
            best = np.argpartition(-values, n)[:n] if n < len(values) else np.arange(len(values))
            best = best[np.argsort(-values[best])]
            rows += [(trait, letter, weights.index[i], values[i]) for i in best if values[i] > 0]
    if not rows:
        raise ValueError(
            f"This {type(classifier).__name__} has no weight for each term. top_terms needs a "
            "linear model of words; explain works with any model."
        )
    return pd.DataFrame(rows, columns=["trait", "letter", "term", "weight"])


def _weights(form: LinearForm, terms_of: Callable[[Any], pd.Index]) -> pd.Series:
    coef = form.coef
    for scaler in form.scalers:
        if getattr(scaler, "scale_", None) is not None:
            coef = coef / scaler.scale_
    words: list[pd.Series] = []
    characters: list[pd.Series] = []
    for _, extractor, columns in form.blocks:
        if isinstance(extractor, SubwordEmbedder):
            terms = entries_of(extractor.word_vectors_["words"]).to_pylist()
            words.append(pd.Series(extractor.word_vectors_["vectors"] @ coef[columns], terms))
        elif hasattr(extractor, "analyzer"):
            kind = characters if extractor.analyzer in ("char", "char_wb") else words
            kind.append(pd.Series(coef[columns], terms_of(extractor)))
    blocks = words or characters or [pd.Series(dtype=float)]
    return blocks[0] if len(blocks) == 1 else pd.concat(blocks).groupby(level=0, sort=False).sum()
