from __future__ import annotations

import os
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from mbtikit._core import rules
from mbtikit._core.estimator import public, random_generator
from mbtikit._core.ragged import join
from mbtikit._core.users import Users
from mbtikit.text._base import FeatureExtractor
from mbtikit.text._counting.ngrams import count_tokens
from mbtikit.text._counting.tokens import Tokens
from mbtikit.text._masking import Mask
from mbtikit.text._normalizer import NORMALIZER, PostNormalizer
from mbtikit.text._vectors.files import read_vectors
from mbtikit.text._vectors.skipgram import train_skipgram
from mbtikit.text._vectors.word_vectors import WordVectors, weighted_sums

VECTORS = rules.instance_of("a file or a hub repository", str, os.PathLike) | rules.NONE


@public
class SubwordEmbedder(FeatureExtractor):
    """Embed each user as the mean over posts of the mean fastText word vector.

    Training, and reading a .bin file, need the `fasttext` extra; a fitted embedder does not.

    Parameters
    ----------
    vectors : str, path-like or None, default=None
        A fastText .bin or .vec file, a GloVe file, or a hub repository with a `model.bin`. None
        trains a skip-gram model on the training posts, with the parameters below.
    unknown : {"subwords", "zeros"}, default="subwords"
        The vector of a word outside the vocabulary. Only .bin and trained models have subwords;
        with other files it is always zeros.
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

    _rules = {
        "vectors": VECTORS,
        "unknown": rules.one_of("subwords", "zeros"),
        "pooling": rules.one_of("posts", "words"),
        "normalizer": rules.one_of("auto", None) | NORMALIZER,
        **dict.fromkeys(["dim", "epochs", "window", "min_count", "buckets"], rules.integer(1)),
        "learning_rate": rules.POSITIVE,
        "subword_range": rules.RANGE,
        "n_jobs": rules.N_JOBS,
        "random_state": rules.RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        vectors: str | os.PathLike[str] | None = None,
        unknown: str = "subwords",
        pooling: str = "posts",
        normalizer: str | PostNormalizer | None = "auto",
        dim: int = 100,
        epochs: int = 5,
        learning_rate: float = 0.05,
        window: int = 5,
        min_count: int = 5,
        subword_range: tuple[int, int] = (3, 6),
        buckets: int = 200_000,
        mask: Mask = "types",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.vectors = vectors
        self.unknown = unknown
        self.pooling = pooling
        self.normalizer = normalizer
        self.dim = dim
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.window = window
        self.min_count = min_count
        self.subword_range = subword_range
        self.buckets = buckets
        self.mask = mask
        self.n_jobs = n_jobs
        self.random_state = random_state

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each dimension."""
        check_is_fitted(self)
        return np.array([f"subwordembedder{i}" for i in range(self.n_features_out_)], dtype=object)

    def _fit_transform(self, users: Users) -> np.ndarray:
        subwords = self.unknown == "subwords"
        if self.vectors is None:
            self.word_vectors_ = self._train(users, subwords)
        else:
            self.word_vectors_ = read_vectors(self.vectors, subwords=subwords)
        self.n_features_out_ = self.word_vectors_["vectors"].shape[1]
        return self._transform(users)

    def _train(self, users: Users, subwords: bool) -> WordVectors:
        tokens = self._tokenize(users.sorted())
        if not len(tokens.ids):
            raise ValueError(f"The {len(users)} users' masked posts hold no words to train on.")
        lines = join(tokens.vocabulary.take(tokens.ids), tokens.post_offsets, " ")
        order = random_generator(self.random_state).permutation(len(lines))
        settings = {
            "dim": self.dim,
            "epoch": self.epochs,
            "lr": float(self.learning_rate),
            "ws": self.window,
            # On a tiny corpus fewer than two words may reach min_count, leaving nothing to learn.
            "minCount": self.min_count
            if np.sort(np.bincount(tokens.ids))[-2:][0] >= self.min_count
            else 1,
            "minn": self.subword_range[0],
            "maxn": self.subword_range[1],
            "bucket": self.buckets,
            "thread": joblib.effective_n_jobs(self.n_jobs),
        }
        return train_skipgram(lines.take(order).to_pylist(), settings, subwords=subwords)

    def _tokenize(self, users: Users) -> Tokens:
        if self.normalizer is None:
            return Tokens.between_spaces(users)
        if isinstance(self.normalizer, PostNormalizer):
            return self.normalizer._tokens(users)
        # Published vectors have case and digits, and know none of our placeholders.
        steps = dict.fromkeys(["lowercase", "urls", "dates", "numbers"], self.vectors is None)
        return PostNormalizer(emoji=False).set_params(**steps)._tokens(users)

    def _transform(self, users: Users) -> np.ndarray:
        return np.vstack([self._embed(self._tokenize(chunk)) for chunk in users.chunks()])

    def _embed(self, tokens: Tokens) -> np.ndarray:
        return weighted_sums(self._shares(tokens), tokens.vocabulary, self.word_vectors_)

    def _mentions(self, tokens: Tokens) -> np.ndarray:
        """Return what each token counts for."""
        sizes = np.diff(tokens.post_offsets)
        return 1 / np.repeat(sizes, sizes) if self.pooling == "posts" else np.ones(len(tokens.ids))

    def _shares(self, tokens: Tokens) -> sparse.csc_matrix:
        """Return each word's share in each user's vector."""
        shares = count_tokens(tokens, self._mentions(tokens)).matrix
        if self.pooling == "words":
            shares.data = 1 + np.log(shares.data)
        shares.data /= np.bincount(shares.indices, shares.data)[shares.indices]
        return shares
