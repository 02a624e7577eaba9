"""The linear models inside a model, and how much each counts in its scores."""

from typing import Any, NamedTuple

import pandas as pd
from sklearn.base import BaseEstimator

from mbtikit.inspection._linear_forms import LinearForm, Reading, own_forms
from mbtikit.meta._questions import has_output_per_side, sides_of, target_of, through, unwrap
from mbtikit.meta._side_scores import assess_sides


class LinearPart(NamedTuple):
    """By the name of each side: a form, and the factor by which it counts."""

    forms: dict[str, LinearForm | None]
    gains: pd.Series


def linear_parts(
    model: BaseEstimator, user: object = None, before: list[Any] | None = None
) -> tuple[list[LinearPart], bool]:
    """Return the parts, and whether they are the whole model.

    The gains are those for `user`, an X of one row; without one, for a typical amount of text.
    """
    steps, predictor = unwrap(model)
    X, before = None if user is None else through(steps, user), [*(before or []), *steps]
    names = list(sides_of(target_of(predictor)))
    if not has_output_per_side(predictor):
        return [], False
    words = getattr(predictor, "words_", None)
    if words is not None and predictor.settings_["max_posts"] is not None:
        return [], False  # its words are those of only some posts
    if (forms := own_forms(predictor if words is None else words, before)) is None:
        return [], False
    gains = pd.Series(1.0, names)
    if X is not None:
        by_user = assess_sides(predictor, X).gains if words is None else predictor.word_gains(X)
        gains[:] = by_user[0]
    own = LinearPart(dict(zip(names, forms, strict=True)), gains)
    if (prior := getattr(predictor, "prior_model_", None)) is None:
        return [own], words is None
    read = None if X is None else predictor.readable(X).as_strings()
    inner, is_whole = linear_parts(prior, read, [*before, Reading(predictor)])
    trust = gains * predictor.prior_coef_
    inherited = [
        LinearPart({name: part.forms[name] for name in names}, part.gains[names] * trust)
        for part in inner
    ]
    return [own, *inherited], is_whole
