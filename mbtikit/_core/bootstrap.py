"""Scores as functions of sums over users, and how those vary when users are drawn again."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mbtikit._core import rules
from mbtikit._core.estimator import RandomState, random_generator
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
    return _ratio(2 * hits, mentions).sum(axis=-1) / (mentions > 0).sum(axis=-1)


def accuracy(totals: np.ndarray) -> np.ndarray:
    return totals[..., 2, :].sum(axis=-1) / totals[..., 0, :].sum(axis=-1)


def moments(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return (..., 6) terms: 1, the two scores, their squares and their product."""
    # Centred, so that the variances do not drown in rounding.
    center = truth.mean(axis=0)
    true, said = np.broadcast_arrays(truth - center, predicted - center)
    return np.stack([np.ones_like(true), true, said, true**2, said**2, true * said], axis=-1)


def r2(totals: np.ndarray) -> np.ndarray:
    """Score summed `moments`. As in scikit-learn, a constant truth gives 1 if met, else 0."""
    n, true, _, true_squares, said_squares, products = np.moveaxis(totals, -1, 0)
    errors, variation = true_squares - 2 * products + said_squares, true_squares - true**2 / n
    return np.where(errors == 0, 1, _ratio(variation - errors, variation))


def pearson_r(totals: np.ndarray) -> np.ndarray:
    """Score summed `moments`. Constant scores correlate with nothing."""
    n, true, said, true_squares, said_squares, products = np.moveaxis(totals, -1, 0)
    variations = (true_squares - true**2 / n) * (said_squares - said**2 / n)
    varies = variations > 1e-12 * true_squares * said_squares
    return _ratio(products - true * said / n, np.sqrt(variations * varies))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


def resampled_totals(
    tallies: np.ndarray, groups: ArrayLike | None, n_resamples: int, random_state: RandomState
) -> np.ndarray:
    """Sum (users, ...) tallies: first as they are, then for each resample of whole authors."""
    rules.integer(1).check("n_resamples", n_resamples)
    rules.RANDOM_STATE.check("random_state", random_state)
    authors = np.unique(author_codes(groups, len(tallies)), return_inverse=True)[1]
    flat = tallies.reshape(len(tallies), -1)
    membership = sparse.csr_array((np.ones(len(flat)), (authors, np.arange(len(flat)))))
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
