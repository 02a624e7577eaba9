from dataclasses import replace
from typing import Literal

import joblib
import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.estimator import public, random_generator
from mbtikit._core.ragged import strings
from mbtikit._core.rules import FilePath, NJobs, PositiveFloat, PositiveInt, RandomState, Range
from mbtikit._core.users import Users
from mbtikit.text._base import FeatureExtractor, Parts, weights_by_term
from mbtikit.text._counting.ngrams import count_tokens
from mbtikit.text._counting.tokens import Tokens
from mbtikit.text._counting.vocabulary import entries_of, positions_in
from mbtikit.text._masking import Mask
from mbtikit.text._normalizer import PostNormalizer
from mbtikit.text._vectors.files import read_vectors
from mbtikit.text._vectors.skipgram import train_skipgram
from mbtikit.text._vectors.word_vectors import WordVectors, weighted_sums

# Vectors count as uncased up to this share of cased words, since a few like "<UNK>" are usual.
_MOST_CASED_IF_UNCASED = 0.01


@public
class SubwordEmbedder(FeatureExtractor):
    """Embed each user as the mean over posts of the mean fastText word vector.

    Training needs the `fasttext` extra; a fitted embedder does not.

    Parameters
    ----------
    vectors : str, path-like or None, default=None
        A fastText .bin or .vec file or a GloVe file, which may be compressed (.gz, .bz2, .xz,
        .zst), or a hub repository with a `model.bin`. None trains a skip-gram model on the training
        posts, with the parameters below.
    unknown : {"subwords", "zeros"}, default="subwords"
        The vector of a word outside the vocabulary. Only .bin and trained models have subwords;
        with other files it is always zeros. Where vectors are uncased or have no subwords, the
        word is first tried in lower case.
    pooling : {"posts", "words"}, default="posts"
        "posts" is the mean of the posts' means, as published. "words" is one mean over a user's
        distinct words, each weighted 1 + log(count), so that common words do not drown the rest.
    normalizer : "auto", PostNormalizer or None, default="auto"
        Makes the words; its `mask` is not used. "auto" splits off punctuation, and when training
        also lowers the case and replaces URLs, dates and numbers. None splits at white space.
    dim : int, default=100
        Size of the vectors.
    epochs : int, default=5
        Passes over the posts.
    learning_rate : float, default=0.05
        Starting learning rate.
    window : int, default=5
        Most words on each side that count as context.
    min_count : int, default=5
        Words that occur less often stay outside the vocabulary.
    subword_range : (int, int), default=(3, 6)
        Shortest and longest character n-gram.
    buckets : int, default=200000
        Number of vectors that the character n-grams share.
    mask : {"types", "jargon"}, list of str or None, default="types"
        What to remove first; see `TypeMasker`.
    n_jobs : int, default=None
        Training threads. With more than one, the result differs from run to run.
    random_state : int, RandomState or None, default=0
        Seed of the order in which posts are trained on.

    Examples
    --------
    >>> from mbtikit import SubwordEmbedder
    >>> from mbtikit.datasets import make_users
    >>> X, _ = make_users(20, random_state=0)
    >>> SubwordEmbedder(dim=10, epochs=1).fit_transform(X).shape
    (20, 10)
    """

    vectors: FilePath | None = None
    unknown: Literal["subwords", "zeros"] = "subwords"
    pooling: Literal["posts", "words"] = "posts"
    normalizer: Literal["auto"] | PostNormalizer | None = "auto"
    dim: PositiveInt = 100
    epochs: PositiveInt = 5
    learning_rate: PositiveFloat = 0.05
    window: PositiveInt = 5
    min_count: PositiveInt = 5
    subword_range: Range = (3, 6)
    buckets: PositiveInt = 200_000
    mask: Mask = "types"
    n_jobs: NJobs = None
    random_state: RandomState = 0

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return a name for each dimension."""
        check_is_fitted(self)
        return np.array([f"subwordembedder{i}" for i in range(self.n_features_out_)], dtype=object)

    def term_weights(self, coef: np.ndarray) -> pd.Series:
        """Return each known word's vector times `coef`."""
        check_is_fitted(self)
        words = entries_of(self.word_vectors_["words"])
        return weights_by_term(self.word_vectors_["vectors"] @ coef, words)

    def _fit_transform(self, users: Users) -> np.ndarray:
        subwords = self.unknown == "subwords"
        if self.vectors is None:
            self.word_vectors_ = self._train(users, subwords)
        else:
            self.word_vectors_ = read_vectors(self.vectors, subwords=subwords)
        self.tries_lower_case_ = self.vectors is not None and self._needs_lower_case()
        self.n_features_out_ = self.word_vectors_["vectors"].shape[1]
        return self._transform(users)

    def _needs_lower_case(self) -> bool:
        """Say whether the lower-case word's vector is the best one for an unknown spelling."""
        lacks_subwords = self.unknown == "subwords" and self.word_vectors_["subwords"] is None
        words = entries_of(self.word_vectors_["words"])
        cased = pc.not_equal(words, pc.utf8_lower(words)).true_count
        return lacks_subwords or cased <= _MOST_CASED_IF_UNCASED * len(words)

    def _train(self, users: Users, subwords: bool) -> WordVectors:
        tokens = self._words(users.sorted())
        if not len(tokens.ids):
            raise ValueError(f"The {len(users)} users' masked posts hold no words to train on.")
        lines = tokens.lines()
        order = random_generator(self.random_state).permutation(len(lines))
        # On a tiny corpus fewer than two words may reach min_count, leaving nothing to learn.
        n_frequent = np.count_nonzero(np.bincount(tokens.ids) >= self.min_count)
        settings = {
            "dim": self.dim,
            "epoch": self.epochs,
            "lr": float(self.learning_rate),
            "ws": self.window,
            "minCount": self.min_count if n_frequent >= min(2, len(tokens.vocabulary)) else 1,
            "minn": self.subword_range[0],
            "maxn": self.subword_range[1],
            "bucket": self.buckets,
            "thread": joblib.effective_n_jobs(self.n_jobs),
        }
        return train_skipgram(lines.take(order).to_pylist(), settings, subwords=subwords)

    def _words(self, users: Users) -> Tokens:
        if (normalizer := self.normalizer) is None:
            return Tokens.between_spaces(users)
        if not isinstance(normalizer, PostNormalizer):
            # Published vectors have case and digits, and know none of our placeholders.
            trains = self.vectors is None
            normalizer = PostNormalizer(
                lowercase=trains, urls=trains, dates=trains, emoji=False, numbers=trains
            )
        return normalizer.tokenize(users)

    def _tokenize(self, users: Users) -> Tokens:
        """Return the words, spelt as the vectors know them."""
        tokens = self._words(users)
        if not self.tries_lower_case_:
            return tokens
        is_known = positions_in(tokens.vocabulary, self.word_vectors_["words"]) >= 0
        lowered = strings(map(str.lower, tokens.vocabulary.to_pylist()))
        return tokens.respell(pc.if_else(is_known, tokens.vocabulary, lowered))

    def _split_features(self, posts: Users) -> Parts:
        tokens = self._tokenize(posts)
        whole = replace(tokens, user_offsets=tokens.user_offsets[[0, -1]])
        by_token, ids = self._token_weights(tokens), tokens.ids
        # Each token gets its part of its word's share.
        shares = self._shares(whole).toarray()[0][ids] * by_token / np.bincount(ids, by_token)[ids]
        shape = (len(ids), len(tokens.vocabulary))
        weights = sparse.csr_array((shares, ids, np.arange(len(ids) + 1)), shape)
        pieces = weighted_sums(weights, tokens.vocabulary, self.word_vectors_)
        words = tokens.vocabulary.take(ids).to_numpy(zero_copy_only=False)
        return Parts(self._embed(whole)[0], tokens.owners(), words, pieces)

    def _transform(self, users: Users) -> np.ndarray:
        return np.vstack([self._embed(self._tokenize(chunk)) for chunk in users.chunks()])

    def _embed(self, tokens: Tokens) -> np.ndarray:
        return weighted_sums(self._shares(tokens), tokens.vocabulary, self.word_vectors_)

    def _token_weights(self, tokens: Tokens) -> np.ndarray:
        """Return each token's weight: 1, or its share of its post if pooling by posts."""
        sizes = np.diff(tokens.post_offsets)
        return 1 / np.repeat(sizes, sizes) if self.pooling == "posts" else np.ones(len(tokens.ids))

    def _shares(self, tokens: Tokens) -> sparse.csc_array:
        """Return each word's share in each user's vector."""
        shares = count_tokens(tokens, self._token_weights(tokens)).matrix
        if self.pooling == "words":
            shares.data = 1 + np.log(shares.data)
        shares.data /= np.bincount(shares.indices, shares.data)[shares.indices]
        return shares
