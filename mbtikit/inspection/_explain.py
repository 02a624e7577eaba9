from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator

from mbtikit._core.users import POST_GLUE, check_users
from mbtikit.inspection._contributions import word_contributions
from mbtikit.inspection._doubt import has_enough_text
from mbtikit.inspection._explanation import Explanation
from mbtikit.inspection._linear_parts import linear_parts
from mbtikit.meta._questions import sides_of, target_of, through, unwrap
from mbtikit.meta._side_scores import assess_sides, first_sides, side_scores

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
    sides, X = sides_of(target_of(predictor)), through(steps, given)
    names, ((scores,), evidence, _) = list(sides), assess_sides(predictor, X)
    parts, is_linear = linear_parts(model, given)
    words = word_contributions(parts, posts) if parts else None
    if words is not None and is_linear:
        by_post = words.groupby("post")[names].sum().reindex(range(len(posts)), fill_value=0.0)
    else:
        by_post = pd.DataFrame(_left_out(model, posts), columns=names)
    first = first_sides(predictor, X, scores)
    has_probabilities = hasattr(predictor, "predict_proba")
    traits = {
        "letter": [pair[not side] for pair, side in zip(sides.values(), first, strict=True)],
        "probability": expit(np.where(first, scores, -scores)) if has_probabilities else np.nan,
        "score": scores,
        "baseline": scores - by_post.sum() if is_linear else np.nan,
    }
    by_post.insert(0, "text", posts)
    return Explanation(
        traits=pd.DataFrame(traits, index=names),
        posts=by_post.rename_axis("post"),
        words=words,
        attention=predictor.token_attention(X)[0]
        if hasattr(predictor, "token_attention")
        else None,
        sides=sides,
        has_enough_text=any(posts) and bool(has_enough_text(predictor, evidence)[0]),
    )


def _left_out(model: BaseEstimator, posts: list[str]) -> np.ndarray:
    """Return the (posts, sides) fall in the scores when each post is left out of its group."""
    steps, predictor = unwrap(model)
    n_groups = -(-len(posts) // _MOST_POSTS_PER_GROUP)
    falls: dict[int, np.ndarray] = {}
    for start in range(n_groups):
        group = posts[start::n_groups]
        users = [group, *(group[:i] + group[i + 1 :] for i in range(len(group)))]
        scores = side_scores(predictor, through(steps, list(map(POST_GLUE.join, users))))
        falls |= dict(zip(range(start, len(posts), n_groups), scores[0] - scores[1:], strict=True))
    return np.array([falls[post] for post in range(len(posts))]) / n_groups
