"""Choose the terms that become columns, keep them as plain arrays, and look words up in them."""

from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mbtikit._core import ragged
from mbtikit.text._counting.ngrams import Counts

_ENTRIES_PER_WORD_WORTH_NARROWING = 8


class Lexicon(TypedDict):
    """Entry ``order[i]`` has the fingerprint ``fingerprints[i]``; those are sorted."""

    utf8: np.ndarray
    offsets: np.ndarray
    fingerprints: np.ndarray
    order: np.ndarray


def lexicon_of(entries: pa.Array) -> Lexicon:
    (utf8, offsets), fingerprints = ragged.bytes_of(entries), ragged.fingerprints_of(entries)
    order = np.argsort(fingerprints, kind="stable").astype(np.int32)
    return Lexicon(
        utf8=utf8.copy(), offsets=offsets.copy(), fingerprints=fingerprints[order], order=order
    )


def entries_of(lexicon: Lexicon) -> pa.Array:
    return ragged.from_bytes(lexicon["utf8"], lexicon["offsets"])


def positions_in(words: pa.Array, lexicon: Lexicon) -> np.ndarray:
    """Return where each word stands in the lexicon, or -1."""
    entries = entries_of(lexicon)
    if len(entries) <= _ENTRIES_PER_WORD_WORTH_NARROWING * len(words):
        return pc.index_in(words, entries).fill_null(-1).to_numpy()
    # One user's words are compared with the few entries that they can be, not with them all.
    wanted = np.sort(ragged.fingerprints_of(words))
    starts, stops = (lexicon["fingerprints"].searchsorted(wanted, s) for s in ("left", "right"))
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    candidates = lexicon["order"][ragged.ranges(starts, stops - starts)]
    found = pc.index_in(words, entries.take(candidates)).fill_null(-1).to_numpy()
    return np.concatenate([candidates, [-1]])[found]


def choose_terms(
    chunks: list[Counts], *, min_df: float = 1, max_df: float = np.inf, most: int | None = None
) -> tuple[pa.Array, list[np.ndarray]]:
    """Return the kept terms, sorted, and each chunk's terms' positions among them (or -1).

    `most` keeps the most frequent terms; ties go to the first in sorted order.
    """
    ids, terms = ragged.factorize(pa.concat_arrays([chunk.terms for chunk in chunks]))
    users = np.bincount(ids, np.concatenate([np.diff(chunk.matrix.indptr) for chunk in chunks]))
    kept = np.flatnonzero((users >= min_df) & (users <= max_df))
    kept = kept[pc.sort_indices(terms.take(kept)).to_numpy()]
    if most is not None and most < len(kept):
        totals = np.bincount(ids, np.concatenate([c.matrix.sum(axis=0) for c in chunks]))
        kept = kept[np.sort(np.argsort(-totals[kept], kind="stable")[:most])]
    columns = np.full(len(terms), -1)
    columns[kept] = np.arange(len(kept))
    bounds = ragged.offsets_of(len(chunk.terms) for chunk in chunks)[1:-1]
    return terms.take(kept), np.split(columns[ids], bounds)


def in_columns(counts: Counts, columns: np.ndarray, n_columns: int) -> sparse.csr_array:
    """Move each term's counts to its column, dropping the terms whose column is -1."""
    kept = np.flatnonzero(columns >= 0)
    kept = kept[np.argsort(columns[kept])]
    narrow = counts.matrix[:, kept].tocsr()
    indices = columns[kept].astype(narrow.indices.dtype)[narrow.indices]
    matrix = ragged.sparse_rows(narrow.data, indices, narrow.indptr, n_columns)
    matrix.sum_duplicates()
    return matrix
