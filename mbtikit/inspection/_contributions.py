"""Share a linear score out among one user's posts and words, exactly."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from mbtikit._core.ragged import owners_of, strings
from mbtikit._core.users import POST_GLUE, Users, check_users
from mbtikit.inspection._linear_forms import Block, LinearForm, dense, through
from mbtikit.neural._corpus import select_posts
from mbtikit.neural._post_encoder import PostEncoder
from mbtikit.text._counting.tokens import Tokens
from mbtikit.text._embedder import SubwordEmbedder
from mbtikit.text._vectorizer import PostVectorizer
from mbtikit.text._vectors.word_vectors import weighted_sums

#: Stands for a post as a whole, where a feature belongs to none of its words.
WHOLE_POST = "<whole post>"


class Parts(NamedTuple):
    """One block's features for a user, and the (post, word) pieces that add up to them."""

    features: np.ndarray
    posts: np.ndarray
    words: np.ndarray
    pieces: Any


class Splitter:
    """Splits one user's features, once for each extractor however many traits share it."""

    def __init__(self, posts: list[str]) -> None:
        self._posts = posts
        self._parts: dict[int, Parts] = {}

    def contributions(self, form: LinearForm) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the post, word and size of each contribution to the score."""
        parts = [self._split(block) for block in form.blocks]
        coef = form.coef * _gains(form.scalers, np.concatenate([part.features for part in parts]))
        values = [p.pieces @ coef[b.columns] for p, b in zip(parts, form.blocks, strict=True)]
        posts, words = (np.concatenate([part[field] for part in parts]) for field in (1, 2))
        return posts, words, np.concatenate(values)

    def _split(self, block: Block) -> Parts:
        if id(block.extractor) not in self._parts:
            user = block.rewrite([POST_GLUE.join(self._posts)])
            features = dense(block.extractor.transform(user))[0]
            by_post = block.rewrite(self._posts)
            split = next(split for kind, split in _SPLITS if isinstance(block.extractor, kind))
            self._parts[id(block.extractor)] = split(block.extractor, by_post, features)
        return self._parts[id(block.extractor)]


def _gains(scalers: list[Any], features: np.ndarray) -> np.ndarray | float:
    """Return the factor by which the scalers multiply each of this user's features."""
    if not scalers:
        return 1.0
    rows: Any = np.stack([features, 0 * features]).astype(np.float64)
    scaled = dense(through(scalers, rows))
    return np.divide(
        scaled[0] - scaled[1], features, out=np.zeros(len(features)), where=features != 0
    )


def _split_counts(vectorizer: Any, posts: Any, features: np.ndarray) -> Parts:
    """Give each occurrence of a term an equal share of its feature."""
    if isinstance(vectorizer, PostVectorizer):
        users = vectorizer._read(posts)
    else:
        users = check_users(posts)
    by_word = vectorizer.analyzer == "char_wb"
    post_of_unit = np.arange(len(users))
    if by_word:
        # A character n-gram means nothing to a reader, so its word takes the credit.
        tokens = Tokens.between_spaces(users)
        post_of_unit = _post_of_token(tokens)
        users = Users.one_per_post(tokens.vocabulary.take(tokens.ids))
    counts = _counts(vectorizer, users) if len(users) else sparse.csr_matrix((0, len(features)))
    totals = counts.sum(axis=0).A1
    counts = counts.tocoo()
    values = counts.data * features[counts.col].astype(np.float64) / totals[counts.col]
    if by_word:
        words = np.array([_bare(word) for word in users.posts.to_pylist()], object)[counts.row]
    else:
        words = vectorizer.get_feature_names_out()[counts.col]
    # Another library's n-gram may span two posts, and so be in none; all posts share those.
    strays = np.flatnonzero((features != 0) & (totals == 0))
    spread = np.repeat(np.arange(len(posts)), len(strays))
    columns = np.r_[counts.col, np.tile(strays, len(posts))]
    values = np.r_[values, np.tile(features[strays] / len(posts), len(posts))]
    pieces = sparse.csr_matrix(
        (values, columns, np.arange(len(values) + 1)), (len(values), len(features))
    )
    words = np.r_[words, np.full(len(spread), WHOLE_POST, object)]
    return Parts(features, np.r_[post_of_unit[counts.row], spread], words, pieces)


def _counts(vectorizer: Any, users: Users) -> sparse.csr_matrix:
    if isinstance(vectorizer, PostVectorizer):
        return vectorizer._term_counts(vectorizer._chunks(users))
    return CountVectorizer.transform(vectorizer, users.as_strings())


def _bare(word: str) -> str:
    """Spell a word as the word features do, so that its contributions add together."""
    return (word.strip("\"'()[]*.,;:!?“”‘’…") or word).lower()


def _post_of_token(tokens: Tokens) -> np.ndarray:
    return owners_of(np.diff(tokens.post_offsets[tokens.user_offsets]))


def _split_subwords(embedder: SubwordEmbedder, posts: Any, features: np.ndarray) -> Parts:
    tokens = embedder._tokenize(embedder._read(posts))
    post, mentions = _post_of_token(tokens), embedder._mentions(tokens)
    whole = embedder._shares(replace(tokens, user_offsets=tokens.user_offsets[[0, -1]]))
    shares = mentions * (
        dense(whole)[0][tokens.ids] / np.bincount(tokens.ids, mentions)[tokens.ids]
    )
    rows = (shares, tokens.ids, np.arange(len(post) + 1))
    weights = sparse.csr_matrix(rows, (len(post), len(tokens.vocabulary)))
    words = tokens.vocabulary.take(tokens.ids).to_numpy(zero_copy_only=False)
    return Parts(
        features, post, words, weighted_sums(weights, tokens.vocabulary, embedder.word_vectors_)
    )


def _split_encodings(encoder: PostEncoder, posts: Any, features: np.ndarray) -> Parts:
    users = encoder._read(posts)
    whole = Users(users.posts, users.offsets[[0, -1]])
    read = select_posts(whole, encoder.max_posts, keep_order=False).posts.to_pylist()
    texts = np.array(users.as_strings(), object)
    # A repeated post's copies share its part.
    shares = normalize((np.array(read, object)[:, None] == texts).astype(float), "l1").T / len(read)
    pieces = shares @ encoder._transform(Users.one_per_post(strings(read)))
    return Parts(features, np.arange(len(texts)), np.full(len(texts), WHOLE_POST, object), pieces)


_SPLITS: list[tuple[Any, Any]] = [
    (PostVectorizer | CountVectorizer, _split_counts),
    (SubwordEmbedder, _split_subwords),
    (PostEncoder, _split_encodings),
]
