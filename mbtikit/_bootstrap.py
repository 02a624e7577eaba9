"""Confusion counts, and how they vary when users are drawn again."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from mbtikit import _params as rules
from mbtikit._base import random_generator
from mbtikit._training_set import author_codes

CONFIDENCE = rules.Rule("between 0 and 1", lambda v: rules.FRACTION.accepts(v) and v > 0)


def outcomes(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return, for (users, traits) poles, a one-hot (truth, predicted) table of each."""
    return np.eye(4, dtype=np.int8)[2 * truth + predicted].reshape(*truth.shape, 2, 2)


def macro_f1(confusion: np.ndarray) -> np.ndarray:
    """Score (..., 2, 2) counts. A letter that is neither true nor predicted is left out."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    mentions = confusion.sum(axis=-1) + confusion.sum(axis=-2)
    by_letter = np.divide(2 * hits, mentions, out=np.zeros(hits.shape), where=mentions > 0)
    return by_letter.sum(axis=-1) / (mentions > 0).sum(axis=-1)


def accuracy(confusion: np.ndarray) -> np.ndarray:
    return np.trace(confusion, axis1=-2, axis2=-1) / confusion.sum(axis=(-2, -1))


def resampled_totals(
    tallies: np.ndarray, groups: Any, n_resamples: int, random_state: Any
) -> np.ndarray:
    """Sum (users, ...) tallies: first as they are, then for each resample of whole authors."""
    rules.integer(1).check("n_resamples", n_resamples)
    rules.RANDOM_STATE.check("random_state", random_state)
    authors, flat = author_codes(groups, len(tallies)), tallies.reshape(len(tallies), -1)
    membership = sparse.csr_matrix((np.ones(len(flat)), (authors, np.arange(len(flat)))))
    # Most authors share their outcomes with others, so drawing among kinds is quicker.
    kinds, counts = np.unique(membership @ flat, axis=0, return_counts=True)
    rng, shares = random_generator(random_state), counts / counts.sum()
    totals = [rng.multinomial(counts.sum(), shares) @ kinds for _ in range(n_resamples)]
    return np.reshape([counts @ kinds, *totals], (-1, *tallies.shape[1:]))


def with_interval(name: str, values: np.ndarray, confidence: float) -> dict[str, np.ndarray]:
    """Return the first row of `values`, and the percentile interval of the other rows."""
    CONFIDENCE.check("confidence", confidence)
    low, high = np.quantile(values[1:], [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
    return {name: values[0], f"{name}_low": low, f"{name}_high": high}
