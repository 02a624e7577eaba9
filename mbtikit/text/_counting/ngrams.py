"""Count n-grams of tokens and of characters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mbtikit._core.ragged import bytes_of, factorize, offsets_of, sparse_rows, strings, text
from mbtikit.text._counting.tokens import Tokens


class Counts(NamedTuple):
    """A (users, terms) matrix, by column, and the name of each term."""

    matrix: sparse.csc_array
    terms: pa.Array


def join_counts(blocks: Sequence[Counts]) -> Counts:
    if len(blocks) == 1:
        return blocks[0]
    matrix = sparse.hstack([block.matrix for block in blocks], format="csc")
    return Counts(matrix, pa.concat_arrays([block.terms for block in blocks]))


def count_tokens(tokens: Tokens, weights: np.ndarray | None = None) -> Counts:
    return _count(tokens, tokens.ids, None, tokens.vocabulary, weights)


def count_ngrams(tokens: Tokens, shortest: int, longest: int, glue: str = " ") -> Counts:
    """Count runs of tokens within a post."""
    if longest == 1:
        return count_tokens(tokens)
    blocks = [count_tokens(tokens)] if shortest == 1 else []
    starts, ids, terms = np.arange(len(tokens.ids)), tokens.ids, tokens.vocabulary
    room = _room_after(tokens)
    # An n-gram is a shorter one, which already has a number, and one more token.
    for length in range(2, longest + 1):
        fits = np.flatnonzero(room >= length - 1)
        starts, room = starts[fits], room[fits]
        last = tokens.ids[starts + length - 1]
        ids, terms = _pairs(ids[fits], terms, last, tokens.vocabulary, glue)
        if length >= shortest:
            blocks.append(_count(tokens, ids, starts, terms))
    return join_counts(blocks)


def count_skip_grams(tokens: Tokens, most_skipped: int) -> Counts:
    """Count pairs of tokens in a post with one to `most_skipped` tokens between them."""
    distances = np.arange(2, most_skipped + 2)
    starts, which = np.nonzero(_room_after(tokens)[:, None] >= distances)
    first, second = tokens.ids[starts], tokens.ids[starts + distances[which]]
    ids, terms = _pairs(first, tokens.vocabulary, second, tokens.vocabulary, " <skip> ")
    return _count(tokens, ids, starts, terms)


def count_character_ngrams(words: Tokens, shortest: int, longest: int) -> Counts:
    """Count as scikit-learn's "char_wb" does, but visiting each distinct word once."""
    padded = pc.binary_join_element_wise(text(" "), words.vocabulary, text(" "), text(""))
    utf32 = bytes_of(padded)[0].tobytes().decode().encode("utf-32-le")
    ids, code_points = factorize(np.frombuffer(utf32, np.uint32))
    offsets = offsets_of(pc.utf8_length(padded).to_numpy())
    # Each distinct word plays a user with one post, whose tokens are its characters.
    alphabet = strings(list(map(chr, code_points.to_pylist())))
    letters = Tokens(alphabet, ids, offsets, np.arange(len(padded) + 1))
    by_word = count_ngrams(letters, shortest, longest, "")
    # A word too short for any n-gram counts whole.
    if len(short := np.flatnonzero(np.diff(offsets) < shortest)):
        whole = sparse.eye_array(len(padded), dtype=np.float32, format="csc")[:, short]
        by_word = join_counts([by_word, Counts(whole, padded.take(short))])
    return Counts(count_tokens(words).matrix @ by_word.matrix, by_word.terms)


def _room_after(tokens: Tokens) -> np.ndarray:
    """Return how many tokens follow each token in its post."""
    ends = np.repeat(tokens.post_offsets[1:], np.diff(tokens.post_offsets))
    return ends - np.arange(1, len(ends) + 1)


def _pairs(
    first: np.ndarray, first_terms: pa.Array, second: np.ndarray, second_terms: pa.Array, glue: str
) -> tuple[np.ndarray, pa.Array]:
    """Number the distinct pairs of terms, and name them."""
    ids, distinct = factorize(first.astype(np.int64) * len(second_terms) + second)
    left, right = np.divmod(distinct.to_numpy(), len(second_terms))
    names = first_terms.take(left), second_terms.take(right)
    return ids, pc.binary_join_element_wise(*names, text(glue))


def _count(
    tokens: Tokens,
    ids: np.ndarray,
    starts: np.ndarray | None,
    terms: pa.Array,
    weights: np.ndarray | None = None,
) -> Counts:
    """Tally occurrences by user; they begin at the sorted `starts`, or one at every token."""
    rows = tokens.post_offsets[tokens.user_offsets]
    if starts is not None:
        rows = np.searchsorted(starts, rows)
    weights = np.ones(len(ids), np.float32) if weights is None else weights
    # Transposing sorts the repeats together in linear time.
    matrix = sparse_rows(weights, ids, rows, len(terms)).tocsc()
    matrix.sum_duplicates()
    return Counts(matrix, terms)
