"""Share one user's scores out among their posts and words."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import CountVectorizer

from mbtikit._core.classifier import NoEvidenceWarning
from mbtikit._core.users import POST_GLUE, Users, check_users
from mbtikit.inspection._explanation import Explanation, has_enough_text
from mbtikit.inspection._linear_forms import ExtractorColumns, LinearPart, dense, linear_parts
from mbtikit.meta._member_scores import assess_binary
from mbtikit.meta._nesting import binary_outputs, has_binary_outputs, target_of, through, unwrap
from mbtikit.text._base import WHOLE_POST, Parts, bare, shares_of
from mbtikit.text._counting.tokens import Tokens

# Leaving each post out of all the others would take time quadratic in the posts.
_MOST_POSTS_PER_GROUP = 64


def explain(model: BaseEstimator, user: str | Sequence[str]) -> Explanation:
    """Say which posts and words pushed each of a model's answers for one user.

    A linear model's score is shared out exactly. For any other model, a post's contribution is
    how much the score falls when that post is left out, which costs a prediction for each post.
    Over 64 posts are dealt into groups for that, and each group counts for its share of them.
    A model with a linear part, such as Transformer-MD with its word features, gets both: that
    part's words exactly, and the posts by leaving them out of the whole.

    Parameters
    ----------
    model : fitted classifier or `TraitRegressor`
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
    steps, predictor = unwrap(model)
    given = [POST_GLUE.join(posts)]
    answers, X = binary_outputs(target_of(predictor)), through(steps, given)
    names, ((scores,), evidence, _) = list(answers), assess_binary(predictor, X)
    parts, is_linear = linear_parts(model, given)
    parts = [part for part in parts if any(part.forms.values())]  # a constant has no form
    words = _word_contributions(parts, posts) if parts else None
    if words is not None and is_linear:
        by_post = words.groupby("post")[names].sum().reindex(range(len(posts)), fill_value=0.0)
    else:
        by_post = pd.DataFrame(_left_out(model, posts), columns=names)
    is_plus = _answers_plus(predictor, X, scores)
    has_probabilities = hasattr(predictor, "predict_proba")
    traits = {
        "letter": [pair[not plus] for pair, plus in zip(answers.values(), is_plus, strict=True)],
        "probability": expit(np.where(is_plus, scores, -scores)) if has_probabilities else np.nan,
        "score": scores,
        "baseline": scores - by_post.sum() if is_linear else np.nan,
    }
    by_post.insert(0, "text", posts)
    attention = predictor.token_attention(X)[0] if hasattr(predictor, "token_attention") else None
    return Explanation(
        traits=pd.DataFrame(traits, index=names),
        posts=by_post.rename_axis("post"),
        words=words,
        attention=attention,
        sides=answers,
        has_enough_text=any(posts) and bool(has_enough_text(predictor, evidence)[0]),
    )


def _answers_plus(predictor: BaseEstimator, X: object, scores: np.ndarray) -> np.ndarray:
    """Say for which outputs the model's `predict` gives this user the positive answer."""
    target = target_of(predictor)
    if has_binary_outputs(predictor):
        return scores > (predictor.calibration_.prior if target.kind == "scores" else 0)
    with warnings.catch_warnings(action="ignore", category=NoEvidenceWarning):
        chosen = target.classes == predictor.predict(X)[0]
    return target.profiles[chosen][0] == 1 if target.has_traits else chosen


def _left_out(model: BaseEstimator, posts: list[str]) -> np.ndarray:
    """Return the (posts, outputs) fall in the scores when each post is left out of its group."""
    steps, predictor = unwrap(model)
    n_groups = -(-len(posts) // _MOST_POSTS_PER_GROUP)
    falls: dict[int, np.ndarray] = {}
    for start in range(n_groups):
        group = posts[start::n_groups]
        users = [group, *(group[:i] + group[i + 1 :] for i in range(len(group)))]
        X = through(steps, list(map(POST_GLUE.join, users)))
        scores = assess_binary(predictor, X, with_evidence=False).outputs
        falls |= dict(zip(range(start, len(posts), n_groups), scores[0] - scores[1:], strict=True))
    return np.array([falls[post] for post in range(len(posts))]) / n_groups


def _word_contributions(parts: list[LinearPart], posts: list[str]) -> pd.DataFrame:
    """Return each `post` and `word`, and its share in each output through all the parts."""
    shares = pd.concat([_by_word(part, posts) * part.gains for part in parts])
    return shares.groupby(["post", "word"]).sum().reset_index()


def _by_word(part: LinearPart, posts: list[str]) -> pd.DataFrame:
    forms = {name: form for name, form in part.forms.items() if form}
    # The outputs often share their extractors, and each of those reads the posts only once.
    blocks = {block.extractor: block for form in forms.values() for block in form.blocks}
    split = {extractor: _split(block, posts) for extractor, block in blocks.items()}
    columns = {}
    for name, form in forms.items():
        found = [split[block.extractor] for block in form.blocks]
        coef = form.coef * _gains(form.scalers, np.concatenate([each.features for each in found]))
        values = [split[block.extractor].pieces @ coef[block.columns] for block in form.blocks]
        pieces = {
            "post": np.concatenate([each.posts for each in found]).astype(int),
            "word": np.concatenate([each.words for each in found]).astype(object),
            "value": np.concatenate(values).astype(float),
        }
        columns[name] = pd.DataFrame(pieces).groupby(["post", "word"]).value.sum()
    return pd.DataFrame(columns, columns=list(part.forms), dtype=float).fillna(0.0)


def _gains(scalers: list[BaseEstimator], features: np.ndarray) -> np.ndarray | float:
    """Return the factor by which the scalers multiply each of this user's features."""
    if not scalers:
        return 1.0
    scaled = dense(through(scalers, np.stack([features, 0 * features]).astype(np.float64)))
    return np.divide(
        scaled[0] - scaled[1], features, out=np.zeros(len(features)), where=features != 0
    )


def _split(block: ExtractorColumns, posts: list[str]) -> Parts:
    by_post = check_users(through(block.rewriters, posts))
    if not isinstance(block.extractor, CountVectorizer):
        return block.extractor.split_features(by_post)
    user = check_users(through(block.rewriters, [POST_GLUE.join(posts)])).as_strings()
    return _split_foreign(block.extractor, by_post, dense(block.extractor.transform(user))[0])


def _split_foreign(vectorizer: CountVectorizer, posts: Users, features: np.ndarray) -> Parts:
    """Split a scikit-learn vectorizer's features: each occurrence of a term gets an equal share."""
    units, post_of_unit = posts.as_strings(), np.arange(len(posts))
    if by_word := vectorizer.analyzer == "char_wb":
        # A character n-gram means nothing to a reader, so its word takes the credit.
        tokens = Tokens.between_spaces(posts)
        units, post_of_unit = tokens.vocabulary.take(tokens.ids).to_pylist(), tokens.owners()
    counts = sparse.coo_array(CountVectorizer.transform(vectorizer, [*units, ""]))
    if by_word:
        words = np.array(list(map(bare, units)), object)[counts.row]
    else:
        words = vectorizer.get_feature_names_out()[counts.col]
    # An n-gram may span two posts, and so be in none; all posts share those.
    strays = features * (np.bincount(counts.col, minlength=len(features)) == 0) / len(posts)
    sharers = np.arange(len(posts) * strays.any())
    pieces = [shares_of(features, counts), sparse.csr_array(strays[None])[0 * sharers]]
    return Parts(
        features,
        np.r_[post_of_unit[counts.row], sharers],
        np.r_[words, np.full(len(sharers), WHOLE_POST, object)],
        sparse.vstack(pieces, format="csr"),
    )
