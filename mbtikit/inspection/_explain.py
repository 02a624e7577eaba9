from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from mbtikit._core.target import poles_of
from mbtikit._core.users import POST_GLUE, check_users
from mbtikit.classical._mbti import MBTIClassifier
from mbtikit.inspection._contributions import Splitter
from mbtikit.inspection._explanation import Explanation
from mbtikit.inspection._linear_forms import (
    LinearForm,
    class_types,
    linear_forms,
    sides,
    through,
    unwrap,
)
from mbtikit.meta._member_scores import MarginReader
from mbtikit.neural._transformer_md import TransformerMDClassifier


def explain(model: Any, user: Any) -> Explanation:
    """Say which posts and words pushed each of a model's answers for one user.

    A linear model's score is shared out exactly. For any other model, a post's contribution is
    how much the score falls when that post is left out, which costs a prediction for each post.

    Parameters
    ----------
    model : fitted classifier
        It reads text, and may be a Pipeline, a search or a `MultiTraitWrapper`.
    user : str or sequence of str
        One user's posts.

    Examples
    --------
    >>> from mbtikit import MBTIClassifier
    >>> from mbtikit.datasets import make_users
    >>> model = MBTIClassifier().fit(*make_users(random_state=0))
    >>> explanation = explain(model, ["the city", "logic and proof"])
    >>> explanation.traits.letter["TF"], explanation.posts.text[explanation.posts.TF.idxmax()]
    ('T', 'logic and proof')
    """
    posts = check_users([user]).posts.to_pylist() or [""]
    steps, classifier = unwrap(model)
    questions, forms = sides(classifier), linear_forms(model)
    names, words, attention = list(questions), None, None
    left_out = [] if forms else [posts[:i] + posts[i + 1 :] for i in range(len(posts))]
    users = through(steps, [POST_GLUE.join(each) for each in [posts, *left_out]])
    scores = _scores(classifier, users)
    if forms:
        words = _words(dict(zip(names, forms, strict=True)), posts)
        if isinstance(classifier, MBTIClassifier):
            words[names] *= classifier._reliability(classifier.features_[0]._read(users))[0]
        by_post = words.groupby("post")[names].sum().reindex(range(len(posts)), fill_value=0.0)
    else:
        by_post = pd.DataFrame(scores[0] - scores[1:], columns=names)
    if isinstance(classifier, TransformerMDClassifier):
        attention = classifier.token_attention(users[:1])[0]
    by_post.insert(0, "text", posts)
    has_probabilities = hasattr(classifier, "predict_proba")
    first = _first_sides(classifier, users, scores[0])
    traits = {
        "letter": [pair[not side] for pair, side in zip(questions.values(), first, strict=True)],
        "probability": expit(np.where(first, 1, -1) * scores[0]) if has_probabilities else np.nan,
        "score": scores[0],
        "baseline": scores[0] - by_post[names].sum() if forms else np.nan,
    }
    return Explanation(
        traits=pd.DataFrame(traits, index=names),
        posts=by_post.rename_axis("post"),
        words=words,
        attention=attention,
        sides=questions,
    )


def _words(forms: dict[str, LinearForm | None], posts: list[str]) -> pd.DataFrame:
    splitter, columns = Splitter(posts), {}
    for name, form in forms.items():
        post, word, value = splitter.contributions(form) if form else ([], [], [])
        frame = pd.DataFrame({"post": post, "word": word, "value": value})
        frame = frame.astype({"post": int, "word": object, "value": float})
        columns[name] = frame.groupby(["post", "word"]).value.sum()
    return pd.DataFrame(columns).fillna(0.0).reset_index()


def _scores(classifier: Any, X: Any) -> np.ndarray:
    """Return (users, sides) log-odds, or else decision scores, positive for the first answer."""
    types = class_types(classifier)
    if getattr(classifier, "_has_trait_heads", False):
        return classifier._named_margins(X)
    if types is None and len(classifier.classes_) == 2:
        return MarginReader(X).margins(classifier)[:, None]
    if hasattr(classifier, "predict_proba"):
        shares = classifier.predict_proba(X)
        shares = shares if types is None else shares @ poles_of(types)
        return logit(np.clip(shares, 1e-15, 1 - 1e-15))
    if hasattr(classifier, "decision_function") and len(classifier.classes_) > 2:
        scores = classifier.decision_function(X)
    else:
        scores = np.where(classifier.predict(X)[:, None] == classifier.classes_, 0.5, -0.5)
    if types is None:
        return scores
    # A letter scores as its best type does, and an absent letter as the worst type.
    by_trait, poles, worst = scores[..., None], poles_of(types), scores.min(axis=1)[:, None, None]
    return np.where(poles, by_trait, worst).max(axis=1) - np.where(poles, worst, by_trait).max(
        axis=1
    )


def _first_sides(classifier: Any, X: Any, scores: np.ndarray) -> np.ndarray:
    """Say where the model answers with the first side, as its `predict` does."""
    if getattr(classifier, "_has_trait_heads", False) or len(scores) == 1:
        return scores > 0
    chosen, types = classifier.classes_ == classifier.predict(X[:1])[0], class_types(classifier)
    return chosen if types is None else poles_of(types[chosen])[0] == 1
