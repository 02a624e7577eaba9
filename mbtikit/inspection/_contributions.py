"""Share a linear score out among one user's posts and words, exactly."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import CountVectorizer

from mbtikit._core.users import POST_GLUE, Users, check_users
from mbtikit.inspection._linear_forms import Block, LinearForm, dense
from mbtikit.inspection._linear_parts import LinearPart
from mbtikit.meta._questions import through
from mbtikit.text._counting.tokens import Tokens
from mbtikit.text._parts import WHOLE_POST, Parts, bare, shares_of


def word_contributions(parts: list[LinearPart], posts: list[str]) -> pd.DataFrame:
    """Return each `post` and `word`, and its share in each side's score through all the parts."""
    shares = pd.concat([_by_word(part.forms, posts) * part.gains for part in parts])
    return shares.groupby(["post", "word"]).sum().reset_index()


def _by_word(forms: dict[str, LinearForm | None], posts: list[str]) -> pd.DataFrame:
    parts_by_extractor: dict[int, Parts] = {}
    columns = {}
    for name, form in forms.items():
        if form is None:
            continue
        for block in form.blocks:
            if id(block.extractor) not in parts_by_extractor:
                parts_by_extractor[id(block.extractor)] = _split(block, posts)
        columns[name] = _contributions(
            form, [parts_by_extractor[id(b.extractor)] for b in form.blocks]
        )
    return pd.DataFrame(columns, columns=list(forms), dtype=float).fillna(0.0)


def _contributions(form: LinearForm, parts: list[Parts]) -> pd.Series:
    coef = form.coef * _gains(form.scalers, np.concatenate([part.features for part in parts]))
    values = [p.pieces @ coef[block.columns] for p, block in zip(parts, form.blocks, strict=True)]
    pieces = {
        "post": np.concatenate([part.posts for part in parts]).astype(int),
        "word": np.concatenate([part.words for part in parts]).astype(object),
        "value": np.concatenate(values).astype(float),
    }
    return pd.DataFrame(pieces).groupby(["post", "word"]).value.sum()


def _gains(scalers: list[BaseEstimator], features: np.ndarray) -> np.ndarray | float:
    """Return the factor by which the scalers multiply each of this user's features."""
    if not scalers:
        return 1.0
    scaled = dense(through(scalers, np.stack([features, 0 * features]).astype(np.float64)))
    return np.divide(
        scaled[0] - scaled[1], features, out=np.zeros(len(features)), where=features != 0
    )


def _split(block: Block, posts: list[str]) -> Parts:
    by_post = check_users(block.rewrite(posts))
    if not isinstance(block.extractor, CountVectorizer):
        return block.extractor.split_features(by_post)
    user = check_users(block.rewrite([POST_GLUE.join(posts)])).as_strings()
    return _split_foreign(block.extractor, by_post, dense(block.extractor.transform(user))[0])


def _split_foreign(vectorizer: CountVectorizer, posts: Users, features: np.ndarray) -> Parts:
    """Give each occurrence of a term of scikit-learn's an equal share of its feature."""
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
