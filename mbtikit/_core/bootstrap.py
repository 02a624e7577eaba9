"""Counts of right and wrong answers, and how they vary when users are drawn again."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from mbtikit._core import rules
from mbtikit._core.estimator import random_generator
from mbtikit._core.rows import author_codes

CONFIDENCE = rules.Rule("between 0 and 1", lambda v: rules.FRACTION.accepts(v) and v > 0)


def outcomes(truth: np.ndarray, predicted: np.ndarray, n_classes: int = 2) -> np.ndarray:
    """Return (..., 3, classes) flags: the class is true, it is predicted, and it is both."""
    is_true, is_predicted = (
        codes[..., None] == np.arange(n_classes) for codes in np.broadcast_arrays(truth, predicted)
    )
    return np.stack([is_true, is_predicted, is_true & is_predicted], axis=-2).astype(np.int8)


def macro_f1(totals: np.ndarray) -> np.ndarray:
    """Score summed `outcomes`. A class that is neither true nor predicted is left out."""
    mentions, hits = totals[..., :2, :].sum(axis=-2), totals[..., 2, :]
    by_class = np.divide(2 * hits, mentions, out=np.zeros(hits.shape), where=mentions > 0)
    return by_class.sum(axis=-1) / (mentions > 0).sum(axis=-1)


def accuracy(totals: np.ndarray) -> np.ndarray:
    return totals[..., 2, :].sum(axis=-1) / totals[..., 0, :].sum(axis=-1)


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
