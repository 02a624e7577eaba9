"""Word vectors as plain arrays, and fastText's way of making one for an unknown word."""

from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mbtikit._core.ragged import bytes_of, text
from mbtikit.text._counting.vocabulary import Lexicon, positions_in

_FNV_START, _FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)


class Subwords(TypedDict):
    """The hashed character n-grams whose vectors are not zero."""

    shortest: int
    longest: int
    n_buckets: int
    buckets: np.ndarray
    vectors: np.ndarray


class WordVectors(TypedDict):
    words: Lexicon
    vectors: np.ndarray
    subwords: Subwords | None


def weighted_sums(weights: sparse.csr_array, words: pa.Array, table: WordVectors) -> np.ndarray:
    """Return ``weights @ vectors`` for distinct `words`; those with no vector count as zero."""
    rows = positions_in(words, table["words"])
    known, unknown = np.flatnonzero(rows >= 0), np.flatnonzero(rows < 0)
    vectors = np.zeros((len(words), table["vectors"].shape[1]), np.float32)
    vectors[known] = table["vectors"][rows[known]]
    if table["subwords"] is not None and len(unknown):
        sums, counts = subword_sums(words.take(unknown), table["subwords"])
        vectors[unknown] = sums / np.maximum(counts, 1)
    # In float64, or the sum would depend on the order of the posts.
    return (weights @ vectors.astype(np.float64)).astype(np.float32)


def subword_sums(words: pa.Array, subwords: Subwords) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum of each word's subwords' vectors, and in a column how many there are."""
    owners, hashes = _ngram_hashes(words, subwords["shortest"], subwords["longest"])
    row_of_bucket = np.full(subwords["n_buckets"], -1, np.int32)
    row_of_bucket[subwords["buckets"]] = np.arange(len(subwords["buckets"]))
    rows = row_of_bucket[hashes % subwords["n_buckets"]]
    kept = rows >= 0
    ones, shape = np.ones(kept.sum(), np.float32), (len(words), len(subwords["buckets"]))
    sums = sparse.coo_array((ones, (owners[kept], rows[kept])), shape) @ subwords["vectors"]
    return sums, np.bincount(owners, minlength=len(words)).astype(np.float32)[:, None]


def _ngram_hashes(words: pa.Array, shortest: int, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the word and FNV-1a hash of each character n-gram of each "<word>"."""
    utf8, offsets = bytes_of(pc.binary_join_element_wise(text("<"), words, text(">"), text("")))
    # fastText hashes signed chars, so bytes above 127 are sign-extended.
    values = utf8.view(np.int8).astype(np.uint32)
    continues = np.concatenate([utf8 & 0xC0 == 0x80, [False]])
    cursor = np.flatnonzero(~continues[:-1])
    owner = np.searchsorted(offsets, cursor, side="right") - 1
    state = np.full(len(cursor), _FNV_START)
    owners, hashes = [owner[:0]], [state[:0]]
    for length in range(1, longest + 1):
        is_opening = cursor == offsets[owner]
        pending: slice | np.ndarray = slice(None)
        for _ in range(4):  # the most bytes in a character
            state[pending] = (state[pending] ^ values[cursor[pending]]) * _FNV_PRIME
            cursor[pending] += 1
            pending = np.flatnonzero(continues[cursor])
        unfinished = cursor < offsets[owner + 1]
        if length >= shortest:
            # "<" and ">" alone are not n-grams.
            counted = (unfinished & ~is_opening) | (length > 1)
            owners.append(owner[counted])
            hashes.append(state[counted])
        cursor, owner, state = cursor[unfinished], owner[unfinished], state[unfinished]
    return np.concatenate(owners), np.concatenate(hashes)
