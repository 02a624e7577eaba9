import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.estimator import public
from mbtikit._core.ragged import factorize, offsets_of, strings
from mbtikit._core.rules import SHARE, NonNegativeInt, PositiveInt, Range, Rule
from mbtikit._core.threads import map_in_threads, n_threads
from mbtikit._core.users import Users
from mbtikit.text._base import Container, FeatureExtractor, Parts, bare, shares_of, weights_by_term
from mbtikit.text._counting import ngrams
from mbtikit.text._counting.ngrams import Counts
from mbtikit.text._counting.tokens import DEFAULT_PATTERN, Tokens, find_words
from mbtikit.text._counting.vocabulary import (
    choose_terms,
    entries_of,
    in_columns,
    lexicon_of,
    positions_in,
)
from mbtikit.text._masking import Mask
from mbtikit.text._normalizer import PostNormalizer, part_of_speech_tags


class Chunk(NamedTuple):
    """Some users' words, and their counts of capitals and tags, which `max_words` leaves alone."""

    words: Tokens
    extras: list[Counts]


@dataclass(frozen=True)
class TokenizedOnce(Users):
    """Masked users that keep their latest tokens, for the next vectorizer that splits alike."""

    latest: dict[Hashable, list[Chunk]] = field(default_factory=dict)


def _is_pattern(value: object) -> bool:
    try:
        return isinstance(value, str) and re.compile(value).groups <= 1
    except re.error:
        return False


type _Pattern = Annotated[str, Rule("a regex with at most one group", _is_pattern)]
type _Share = Annotated[float, SHARE]


class NoTermsError(ValueError):
    """The training text gives no features."""


@public
class PostVectorizer(FeatureExtractor, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """TF-IDF or counts of each user's words, n-grams and more, as sparse float32.

    Where the options coincide, the result is `TfidfVectorizer`'s or `CountVectorizer`'s, except
    that no n-gram spans two posts.

    Parameters
    ----------
    analyzer : {"word", "char_wb"}, default="word"
        Count n-grams of words, or of the characters between white space.
    ngram_range : (int, int), default=(1, 1)
        Shortest and longest n-gram.
    skip_grams : int, default=0
        Also count pairs of words with up to this many words, and at least one, between them.
    pos_tags : bool, default=False
        Also count English part-of-speech tags. Needs nltk's `averaged_perceptron_tagger_eng`
        data, and is about a hundred times slower than counting words.
    capitals : bool, default=False
        Also count capital letters, before any change of case.
    lowercase : bool, default=True
        Convert to lower case.
    token_pattern : str or None, default=r"(?u)\\b\\w\\w+\\b"
        What a word is; it cannot hold white space. None takes words of any length, and each
        punctuation mark and emoji. With None and the default, vowel marks stay in their words,
        and each character of a script without spaces, such as Chinese, is a word.
    normalizer : PostNormalizer or None, default=None
        Makes the words, in place of `lowercase` and `token_pattern`. Its `mask` is not used.
    max_words : int or None, default=None
        Keep this many most frequent words; every other word becomes ``<unk>``.
    min_df : int or float, default=1
        Drop terms that fewer users, or a smaller share of users, write.
    max_df : int or float, default=1.0
        Drop terms that more users, or a larger share of users, write.
    max_features : int or None, default=None
        Keep this many most frequent terms.
    weighting : {"tfidf", "count"}, default="tfidf"
        TF-IDF rows have unit length.
    sublinear_tf : bool, default=True
        With TF-IDF, replace each count with 1 + log(count).
    mask : {"types", "jargon"}, list of str or None, default="types"
        What to remove first; see `TypeMasker`.

    Attributes
    ----------
    idf_ : ndarray of shape (n_terms,)
        Smoothed inverse document frequency of each term, a user being a document.

    Examples
    --------
    >>> from mbtikit import PostVectorizer
    >>> vectorizer = PostVectorizer(ngram_range=(1, 2)).fit([["INFP here", "rainy day"]])
    >>> vectorizer.get_feature_names_out().tolist()
    ['day', 'here', 'rainy', 'rainy day']
    """

    analyzer: Literal["word", "char_wb"] = "word"
    ngram_range: Range = (1, 1)
    skip_grams: NonNegativeInt = 0
    pos_tags: bool = False
    capitals: bool = False
    lowercase: bool = True
    token_pattern: _Pattern | None = DEFAULT_PATTERN
    normalizer: PostNormalizer | None = None
    max_words: PositiveInt | None = None
    min_df: PositiveInt | _Share = 1
    max_df: PositiveInt | _Share = 1.0
    max_features: PositiveInt | None = None
    weighting: Literal["tfidf", "count"] = "tfidf"
    sublinear_tf: bool = True
    mask: Mask = "types"

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the term of each column."""
        check_is_fitted(self)
        return entries_of(self.terms_).to_numpy(zero_copy_only=False)

    def set_output(self, *, transform: Container = None) -> Self:
        """Do nothing: the output is sparse, so it is never a frame."""
        return self

    def term_weights(self, coef: np.ndarray) -> pd.Series:
        """Return the weight of each column, by its term."""
        check_is_fitted(self)
        return weights_by_term(coef, entries_of(self.terms_))

    def _as_configured(self, features: sparse.csr_array) -> sparse.csr_array | sparse.csr_matrix:
        wants_array = get_config()["sparse_interface"] == "sparray"
        return features if wants_array else sparse.csr_matrix(features)

    def _check_params(self) -> None:
        super()._check_params()
        if self.analyzer == "char_wb" and (self.skip_grams or self.pos_tags or self.max_words):
            raise ValueError("skip_grams, pos_tags and max_words need analyzer='word'.")

    def _fit_transform(self, users: Users) -> sparse.csr_array:
        chunks, n_users = self._chunks(users), len(users)
        self.known_words_ = None
        if self.max_words is not None:
            chunks = list(chunks)
            word_counts = [ngrams.count_tokens(chunk.words) for chunk in chunks]
            self.known_words_ = lexicon_of(choose_terms(word_counts, most=self.max_words)[0])
        counts = list(map_in_threads(self._count, chunks))
        min_df, max_df = (
            limit if isinstance(limit, Integral) else limit * n_users
            for limit in (self.min_df, self.max_df)
        )
        terms, columns = choose_terms(counts, min_df=min_df, max_df=max_df, most=self.max_features)
        if not len(terms):
            raise NoTermsError(
                f"No terms are left in the {n_users} users' masked posts with "
                f"min_df={self.min_df} and max_df={self.max_df}. Give more text, or relax those."
            )
        pairs = zip(counts, columns, strict=True)
        parts = map_in_threads(lambda pair: in_columns(*pair, len(terms)), pairs)
        matrix = sparse.vstack(list(parts), format="csr")
        self.terms_ = lexicon_of(terms)
        users_per_term = np.bincount(matrix.indices, minlength=len(terms))
        self.idf_ = (np.log((1 + n_users) / (1 + users_per_term)) + 1).astype(np.float32)
        return self._weigh(matrix)

    def _transform(self, users: Users) -> sparse.csr_array:
        return self._weigh(self._term_counts(users))

    def _term_counts(self, users: Users) -> sparse.csr_array:
        def count_known(chunk: Chunk) -> sparse.csr_array:
            counts = self._count(chunk)
            return in_columns(counts, positions_in(counts.terms, self.terms_), len(self.idf_))

        return sparse.vstack(list(map_in_threads(count_known, self._chunks(users))), format="csr")

    def _split_features(self, posts: Users) -> Parts:
        """Give each occurrence of a term an equal share of its feature."""
        by_post = self._term_counts(posts)
        whole = sparse.csr_array(np.ones((1, len(posts)), np.float32)) @ by_post
        features = self._weigh(whole).toarray()[0]
        if self.analyzer == "word" or not by_post.nnz:
            counts = by_post.tocoo()
            terms = entries_of(self.terms_).take(counts.col).to_numpy(zero_copy_only=False)
            return Parts(features, counts.row, terms, shares_of(features, counts))
        # A character n-gram means nothing to a reader, so its word takes the credit.
        tokens = Tokens.between_spaces(posts)
        by_word = self._term_counts(Users.one_per_post(tokens.vocabulary))
        counts = by_word[tokens.ids].tocoo()
        words = np.array(list(map(bare, tokens.vocabulary.to_pylist())), object)[tokens.ids]
        pieces = shares_of(features, counts)
        return Parts(features, tokens.owners()[counts.row], words[counts.row], pieces)

    def _chunks(self, users: Users) -> Iterable[Chunk]:
        # Normalising and tagging hold the GIL, and two threads cannot load nltk's data at once.
        threads = 1 if self.normalizer is not None or self.pos_tags else n_threads()
        chunks = map_in_threads(self._tokenize, users.shared_among(threads), threads)
        if not isinstance(users, TokenizedOnce):
            return chunks
        words = (self.analyzer, self.lowercase, self.token_pattern, self.normalizer)
        if (settings := (words, self.capitals, self.pos_tags)) not in users.latest:
            users.latest.clear()
            users.latest[settings] = list(chunks)
        return users.latest[settings]

    def _tokenize(self, users: Users) -> Chunk:
        if self.normalizer is not None:
            words = self.normalizer.tokenize(users)
        elif self.analyzer == "word":
            words = find_words(users, self.token_pattern, self.lowercase)
        else:
            words = Tokens.between_spaces(users, lowercase=self.lowercase)
        extras = [_count_capitals(users)] if self.capitals else []
        return Chunk(words, [*extras, _count_tags(words)] if self.pos_tags else extras)

    def _count(self, chunk: Chunk) -> Counts:
        words = chunk.words
        if self.known_words_ is not None:
            known = positions_in(words.vocabulary, self.known_words_) >= 0
            words = words.respell(pc.if_else(known, words.vocabulary, "<unk>"))
        count = ngrams.count_ngrams if self.analyzer == "word" else ngrams.count_character_ngrams
        blocks = [count(words, *self.ngram_range), *chunk.extras]
        if self.skip_grams:
            blocks.append(ngrams.count_skip_grams(words, self.skip_grams))
        return ngrams.join_counts(blocks)

    def _weigh(self, matrix: sparse.csr_array) -> sparse.csr_array:
        if self.weighting == "count":
            return matrix
        if self.sublinear_tf:
            np.log(matrix.data, out=matrix.data)
            matrix.data += 1
        matrix.data *= self.idf_[matrix.indices]
        inplace_csr_row_normalize_l2(matrix)
        return matrix


def _count_capitals(users: Users) -> Counts:
    by_post = pc.count_substring_regex(users.posts, r"\p{Lu}").to_numpy()
    by_user = np.diff(offsets_of(by_post)[users.offsets]).astype(np.float32)
    return Counts(sparse.csc_array(by_user[:, None]), strings(["<capitals>"]))


def _count_tags(words: Tokens) -> Counts:
    tags = [
        f"<pos {tag}>" for post in words.posts().to_pylist() for tag in part_of_speech_tags(post)
    ]
    ids, vocabulary = factorize(strings(tags))
    return ngrams.count_tokens(replace(words, vocabulary=vocabulary, ids=ids))
