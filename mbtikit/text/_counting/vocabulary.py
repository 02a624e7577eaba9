"""Choose the terms that become columns, and put counts in those columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mbtikit._core.ragged import factorize, offsets_of, sparse_rows
from mbtikit.text._counting.ngrams import Counts


def choose_terms(
    chunks: list[Counts], *, min_df: float = 1, max_df: float = np.inf, most: int | None = None
) -> tuple[pa.Array, list[np.ndarray]]:
    """Return the kept terms, sorted, and each chunk's terms' positions among them (or -1).

    `most` keeps the most frequent terms; ties go to the first in sorted order.
    """
    ids, terms = factorize(pa.concat_arrays([chunk.terms for chunk in chunks]))
    users = np.bincount(ids, np.concatenate([np.diff(chunk.matrix.indptr) for chunk in chunks]))
    kept = np.flatnonzero((users >= min_df) & (users <= max_df))
    kept = kept[pc.sort_indices(terms.take(kept)).to_numpy()]
    if most is not None and most < len(kept):
        totals = np.bincount(ids, np.concatenate([c.matrix.sum(axis=0) for c in chunks]))
        kept = kept[np.sort(np.argsort(-totals[kept], kind="stable")[:most])]
    columns = np.full(len(terms), -1)
    columns[kept] = np.arange(len(kept))
    bounds = offsets_of(len(chunk.terms) for chunk in chunks)[1:-1]
    return terms.take(kept), np.split(columns[ids], bounds)


def in_columns(counts: Counts, columns: np.ndarray, n_columns: int) -> sparse.csr_array:
    """Move each term's counts to its column, dropping the terms whose column is -1."""
    kept = np.flatnonzero(columns >= 0)
    kept = kept[np.argsort(columns[kept])]
    narrow = counts.matrix[:, kept].tocsr()
    indices = columns[kept].astype(narrow.indices.dtype)[narrow.indices]
    matrix = sparse_rows(narrow.data, indices, narrow.indptr, n_columns)
    matrix.sum_duplicates()
    return matrix
