"""Trace features back to the posts and words that they come from."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

#: Stands for a post as a whole, where a feature belongs to none of its words.
WHOLE_POST = "<whole post>"


class Parts(NamedTuple):
    """Row ``i`` of `pieces` comes from ``words[i]`` in post ``posts[i]``.

    The rows add up to `features`, so ``pieces @ coef`` shares a linear score out exactly.
    """

    features: np.ndarray
    posts: np.ndarray
    words: np.ndarray
    pieces: np.ndarray | sparse.csr_array


def shares_of(features: np.ndarray, counts: sparse.coo_array) -> sparse.csr_array:
    """Return a row for each stored count: its share of the feature of the term that it counts."""
    totals = np.bincount(counts.col, counts.data, len(features))
    shares = counts.data * features[counts.col].astype(np.float64) / totals[counts.col]
    rows = np.arange(len(shares) + 1)
    return sparse.csr_array((shares, counts.col, rows), (len(shares), len(features)))


def weights_by_term(weights: np.ndarray, terms: pa.Array) -> pd.Series:
    # The terms stay in Arrow, because making a str of each would take longest.
    return pd.Series(weights, pd.Index(pd.arrays.ArrowExtensionArray(terms)))


def bare(word: str) -> str:
    """Spell a word as the word features do, so that its contributions add together."""
    return (word.strip("\"'()[]*.,;:!?“”‘’…") or word).lower()
