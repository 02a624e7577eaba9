from typing import Literal

import numpy as np

from mbtikit._core.estimator import public
from mbtikit._core.ragged import strings
from mbtikit._core.rows import Rows
from mbtikit._core.rules import FilePath, NonNegativeInt, PositiveFloat, PositiveInt
from mbtikit._core.users import Users
from mbtikit._engine.corpus import Corpus, build_corpus, select_posts
from mbtikit.neural._base import NeuralClassifier
from mbtikit.neural._docs import with_shared_docs
from mbtikit.text._counting.ngrams import count_tokens
from mbtikit.text._counting.tokens import Tokens
from mbtikit.text._counting.vocabulary import choose_terms, lexicon_of, positions_in
from mbtikit.text._normalizer import PostNormalizer
from mbtikit.text._vectors.files import read_vectors
lazy from mbtikit._engine.layers import Arrays, xavier
lazy from mbtikit._engine.network import Network, head_arrays
lazy from mbtikit._engine.recurrent import LSTMNetwork, lstm_arrays
lazy from mbtikit._engine.trainer import HeadTarget

# Token ids: the mark that ends a window, the unknown word, and then the vocabulary.
_END, _FIRST_WORD = 0, 2


@with_shared_docs
@public
class LSTMClassifier(NeuralClassifier):
    """An LSTM over each post's words, the mean over posts, and a three-layer ReLU decoder.

    Word embeddings are trained. All matrices start from Xavier initialisation.

    Parameters
    ----------
    embedding_size : int, default=64
        Size of the word embeddings, unless `vectors` sets it.
    hidden_size : int, default=64
        Size of the LSTM's state and of the decoder's layers.
    n_layers : int, default=1
        Stacked LSTM layers.
    post_vector : {"mean", "last"}, default="mean"
        A post is the mean of the top layer's states, or the last one, as published.
    vectors : str, path-like or None, default=None
        Start the embeddings from a GloVe or fastText file; see `SubwordEmbedder`.
    max_words : int, default=10000
        Keep this many most frequent words; the others share one embedding.
    normalizer : PostNormalizer or None, default=None
        Makes the words; its `mask` is not used. None is a default `PostNormalizer`.
    optimizer : {"adam", "rmsprop_adam"}, default="adam"
        "rmsprop_adam" is the survey's: RMSProp for the encoder and Adam for the decoder.
    multiclass : bool, default=False
        Given types, train one head over them, not four. For four separate binary models, use
        `MultiTraitWrapper`.
    equalize : bool, default=False
        Double and halve classes' training rows until no class is twice another.
    <shared parameters>

    Attributes
    ----------
    <shared attributes>

    Examples
    --------
    >>> from mbtikit import LSTMClassifier
    >>> from mbtikit.datasets import make_users
    >>> X, y = make_users(8, n_posts=2, random_state=0)
    >>> LSTMClassifier(max_epochs=1).fit(X, y).predict_traits(X).shape
    (8, 4)
    """

    embedding_size: PositiveInt = 64
    hidden_size: PositiveInt = 64
    n_layers: PositiveInt = 1
    post_vector: Literal["mean", "last"] = "mean"
    vectors: FilePath | None = None
    max_words: PositiveInt = 10_000
    normalizer: PostNormalizer | None = None
    optimizer: Literal["adam", "rmsprop_adam"] = "adam"
    multiclass: bool = False
    equalize: bool = False
    max_epochs: NonNegativeInt = 10
    patience: PositiveInt | None = None
    learning_rate: PositiveFloat = 2e-3

    def _wants_traits(self) -> bool:
        return not self.multiclass

    def _augment(
        self, users: Users, rows: Rows, rng: np.random.Generator
    ) -> tuple[Users, np.ndarray]:
        sources = np.arange(len(users))
        if self.equalize:
            sources = rows.equalized(sources, rng)[0]
        return users.take(sources), sources

    def _words(self, users: Users) -> Tokens:
        normalizer = self.normalizer or PostNormalizer()
        return normalizer.tokenize(users)

    def _first_weights(
        self, users: Users, heads: list[HeadTarget], rng: np.random.Generator
    ) -> Arrays:
        users = select_posts(users, self.max_posts, keep_order=False)
        counts = [count_tokens(self._words(chunk)) for chunk in users.chunks()]
        words = choose_terms(counts, most=self.max_words)[0]
        self.vocabulary_ = lexicon_of(words)
        table = None if self.vectors is None else read_vectors(self.vectors, subwords=False)
        size = self.embedding_size if table is None else table["vectors"].shape[1]
        embeddings = xavier(rng, _FIRST_WORD + len(words), size)
        if table is not None:
            rows = positions_in(words, table["words"])
            embeddings[_FIRST_WORD:][rows >= 0] = table["vectors"][rows[rows >= 0]]
        return (
            {"embedding.words": embeddings}
            | lstm_arrays(rng, size, self.hidden_size, self.n_layers)
            | head_arrays(rng, len(heads), heads[0].n_classes, self.hidden_size)
        )

    def _tokenize(self, posts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        words = self._words(Users.one_per_post(strings(posts)))
        ids = _FIRST_WORD + positions_in(words.vocabulary, self.vocabulary_)
        return ids[words.ids], np.diff(words.post_offsets)

    def _corpus(self, users: Users) -> Corpus:
        return build_corpus(
            select_posts(users, self.max_posts, keep_order=False),
            self._tokenize,
            prefix=[],
            suffix=[_END],
            max_length=self.max_length,
            truncate=self.truncate,
        )

    def _network(self, arrays: Arrays) -> Network:
        return LSTMNetwork(
            arrays, self._hardware(), post_vector=self.post_vector, optimizer=self.optimizer
        )
