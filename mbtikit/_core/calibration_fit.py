"""Learn a `Calibration` from a model's scores on held-out users, whole and cut short.

Scores are modelled as normal, because at a few hundred users their own best cut-off is mostly
noise. Everything is worked out for *standard* scores, of mean 0 and *spread* (standard
deviation) 1 at their own length. So one cut-off gives each answer about the same share of the
users at every length, unless many short texts have nearly the same score.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, ndtr, softmax

from mbtikit._core.calibration import Calibration
from mbtikit._core.out_of_fold import TEXT_SHARES, HeldOutScores
from mbtikit._core.rows import Rows
from mbtikit._core.target import Target

#: Where the cut-offs lie: where macro-F1 is best; midway between the classes, before the base rate
#: is added; or at the model's own zero.
Cutoffs = Literal["max_f1", "midpoint", "raw_zero"]

_FEWEST_AUTHORS = 8
_FEWEST_AUTHORS_PER_CLASS = 3
_FEWEST_TEXTS_TO_COUNT = 200
# A correlation of this many standard errors is taken to be half luck.
_DOUBTFUL_ERRORS = 2.0
# With fewer authors than this, the folds' errors are so linked that luck counts at least double.
_AUTHORS_FOR_STEADY_FOLDS = 75
# Scores no better than chance keep their direction, but with next to no confidence.
_LEAST_CORRELATION = 0.01
_WIDEST_GAP_IN_SPREADS = 6
# A score far beyond any held-out user's comes from another kind of text, not from a clearer case.
_FARTHEST_SPREADS = 6
_SMALLEST_SPREAD = 1e-6
# With no held-out users to go by, the highest odds grow by one for this many training authors.
_AUTHORS_PER_UNTESTED_ODDS = 30


class _Lengths(NamedTuple):
    """For each length, shortest first, the usual evidence and (lengths, outputs) statistics."""

    evidence: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    #: The correlation with the same users' whole scores: the share of the signal that is left.
    fidelity: np.ndarray
    #: For each length, the (texts, outputs) standard scores.
    standard: list[np.ndarray]


def fit_calibration(
    held_out: HeldOutScores,
    target: Target,
    rows: Rows,
    base_rate: np.ndarray,
    cutoffs: Cutoffs = "max_f1",
) -> Calibration:
    """Calibrate ``target.columns()``. `base_rate` is the output for a user without any text."""
    exclusive = target.kind == "labels" and len(target.classes) > 2
    values = held_out.values.astype(np.float64)
    if exclusive:
        values = values - values.mean(axis=1, keepdims=True)
    held_out = held_out._replace(values=values).where(held_out.evidence > 0)
    whole = held_out.whole()
    tested, truth = rows.take(whole.rows), target.columns()[whole.rows]
    offset = base_rate if cutoffs == "midpoint" else np.zeros_like(base_rate)
    ceilings = np.full(
        (1, len(base_rate)), np.log(1.5 + rows.n_authors / _AUTHORS_PER_UNTESTED_ODDS)
    )
    if tested.n_authors < _FEWEST_AUTHORS:
        usual = np.median(whole.evidence, keepdims=True) if len(tested) else np.empty(0)
        slopes = np.full((1, 1), float(target.kind != "scores"))
        return Calibration(usual, np.zeros((1, 1)), slopes, ceilings, offset, base_rate, exclusive)
    lengths = _measure_lengths(held_out, rows.weights, exclusive)
    standard = lengths.standard[-1]
    # Even n right answers in a row only justify odds of n + 1 to one.
    tested_ceiling = np.log(1 + tested.n_authors)
    if target.kind == "scores":
        thresholds, ceilings[:] = np.zeros(1), np.inf
        slopes = _regression_slopes(standard, truth, tested, lengths.fidelity)
    elif exclusive:
        thresholds, slope = _fit_classes(standard, truth, tested, lengths, offset, cutoffs)
        slopes, ceilings[:] = slope * lengths.fidelity, tested_ceiling + np.log(len(base_rate) - 1)
    else:
        thresholds, slopes, is_tested = _fit_traits(standard, truth, tested, lengths, cutoffs)
        ceilings[:, is_tested] = tested_ceiling
    ceilings = np.clip(_FARTHEST_SPREADS * slopes, _SMALLEST_SPREAD, ceilings)
    centers = (lengths.means + thresholds * lengths.spreads) * (cutoffs != "raw_zero")
    slopes = slopes / lengths.spreads
    return Calibration(lengths.evidence, centers, slopes, ceilings, offset, base_rate, exclusive)


def best_cutoff(scores: np.ndarray, positive: np.ndarray, rows: Rows) -> float:
    """Return the cut-off that `fit_calibration` would give whole users, or else zero."""
    mean, spread = _moments(scores, rows.weights)
    separation = _Separation.of((scores - mean) / spread, positive, rows)
    return float(mean + spread * separation.best_threshold()) if separation else 0.0


def mean_correlation(held_out: HeldOutScores, target: Target, rows: Rows) -> float:
    """Return the mean correlation of whole users' held-out scores with ``target.columns()``."""
    tested, _, values, _ = held_out.where(held_out.evidence > 0).whole()
    if not len(tested):
        return 0.0
    return float(_correlation(values, target.columns()[tested], rows.weights[tested]).mean())


def log_loss(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    losses = -log_softmax(scores, axis=1)[np.arange(len(labels)), labels]
    return float(losses @ weights / (weights.sum() or 1))


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = np.average(values, 0, weights)
    return mean, np.sqrt(np.average((values - mean) ** 2, 0, weights) + _SMALLEST_SPREAD**2)


def _correlation(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    (mean, spread), (other_mean, other_spread) = _moments(first, weights), _moments(second, weights)
    return np.average((first - mean) * (second - other_mean), 0, weights) / (spread * other_spread)


def _shrunk(correlation: np.ndarray | float, n_authors: float) -> np.ndarray:
    """Shrink a correlation by as much of it as so few authors could show by luck."""
    strength = np.arctanh(np.clip(correlation, 0, 0.999))
    luck = _DOUBTFUL_ERRORS**2 / n_authors * (1 + _AUTHORS_FOR_STEADY_FOLDS / n_authors)
    return np.tanh(strength**3 / (strength**2 + luck))


def _measure_lengths(held_out: HeldOutScores, weights: np.ndarray, exclusive: bool) -> _Lengths:
    whole = np.zeros((len(weights), held_out.values.shape[1]))
    whole[held_out.whole().rows] = held_out.whole().values
    measured: list[tuple[np.ndarray, ...]] = []
    standard = []
    for level in range(len(TEXT_SHARES)):
        rows, _, values, amounts = held_out.where(held_out.levels == level)
        if len(rows) < _FEWEST_AUTHORS:
            break
        evidence = np.median(amounts)
        if measured and evidence >= measured[-1][0]:
            continue
        mean, spread = _moments(values, weights[rows])
        fidelity = np.maximum(_correlation(values, whole[rows], weights[rows]), _LEAST_CORRELATION)
        if exclusive:
            spread[:], fidelity[:] = np.sqrt(np.mean(spread**2)), fidelity.mean()
        measured.append((evidence, mean, spread, fidelity))
        standard.append((values - mean) / spread)
    evidence, means, spreads, fidelities = map(np.array, zip(*measured[::-1], strict=True))
    return _Lengths(evidence, means, spreads, fidelities, standard[::-1])


def _regression_slopes(
    standard: np.ndarray, truth: np.ndarray, rows: Rows, fidelity: np.ndarray
) -> np.ndarray:
    correlation = _shrunk(_correlation(standard, truth, rows.weights), rows.n_authors)
    return fidelity * correlation * _moments(truth, rows.weights)[1]


class _Separation(NamedTuple):
    """Two classes' standard scores: the second's `share`, and the `gap` between their means."""

    share: float
    gap: np.ndarray

    @classmethod
    def of(cls, standard: np.ndarray, positive: np.ndarray, rows: Rows) -> _Separation | None:
        """Return None if a class has too few authors to tell."""
        sizes = [len(np.unique(rows.groups[positive == answer])) for answer in (0, 1)]
        if min(sizes) < _FEWEST_AUTHORS_PER_CLASS or sum(sizes) < _FEWEST_AUTHORS:
            return None
        share = float(np.average(positive, weights=rows.weights))
        # The effective sample size: unequal classes tell less than equal ones.
        as_if_even = 4 * sizes[0] * sizes[1] / sum(sizes)
        shrunk = _shrunk(_correlation(standard, positive, rows.weights), as_if_even)
        return cls(share, np.maximum(shrunk, _LEAST_CORRELATION) / np.sqrt(share * (1 - share)))

    @property
    def spread(self) -> np.ndarray:
        """The spread within a class."""
        variance = 1 - self.share * (1 - self.share) * self.gap**2
        return np.maximum(np.sqrt(variance), self.gap / _WIDEST_GAP_IN_SPREADS)

    def best_threshold(self) -> float:
        share, spread = self.share, self.spread
        low, high = -share * self.gap, (1 - share) * self.gap
        thresholds = np.linspace(low - 3 * spread, high + 3 * spread, 801)
        hits = share * ndtr((high - thresholds) / spread)
        rejections = (1 - share) * ndtr((thresholds - low) / spread)
        errors = 1 - hits - rejections
        f1 = hits / (2 * hits + errors) + rejections / (2 * rejections + errors)
        return float(thresholds[f1.argmax()])


def _fit_traits(
    standard: np.ndarray, truth: np.ndarray, rows: Rows, lengths: _Lengths, cutoffs: Cutoffs
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (lengths, traits) thresholds and slopes, and which traits could be tested."""
    # A trait that cannot be tested keeps, for whole users, the model's own zero and scale.
    thresholds = np.tile(-lengths.means[-1] / lengths.spreads[-1], (len(lengths.means), 1))
    slopes = lengths.fidelity * lengths.spreads[-1]
    separations = [_Separation.of(*pair, rows) for pair in zip(standard.T, truth.T, strict=True)]
    for trait, whole in enumerate(separations):
        if whole:
            by_length = whole._replace(gap=whole.gap * lengths.fidelity[:, trait])
            midpoints = (0.5 - whole.share) * by_length.gap
            thresholds[:, trait] = whole.best_threshold() if cutoffs == "max_f1" else midpoints
            slopes[:, trait] = by_length.gap / by_length.spread**2
    # Short text has lopsided scores, so where there are enough of them, the shares are counted.
    below = np.mean(standard <= thresholds[-1], axis=0)
    for length, short in enumerate(lengths.standard[:-1]):
        if cutoffs == "max_f1" and len(short) >= _FEWEST_TEXTS_TO_COUNT:
            thresholds[length] = list(map(np.quantile, short.T, below))
    return thresholds, slopes, np.array(list(map(bool, separations)))


def _fit_classes(
    standard: np.ndarray,
    truth: np.ndarray,
    rows: Rows,
    lengths: _Lengths,
    offset: np.ndarray,
    cutoffs: Cutoffs,
) -> tuple[np.ndarray, float]:
    """Return a threshold for each of more than two classes, and their one slope."""
    rows = rows.relabel(truth.argmax(axis=1))
    weights = rows.class_weights("balanced" if cutoffs == "max_f1" else None)
    scores = standard + lengths.means[-1] / lengths.spreads[-1] * (cutoffs == "raw_zero")
    power = minimize_scalar(
        lambda power: log_loss(offset + scores * np.exp(power), rows.labels, weights),
        bounds=(-5, 3),
    ).x
    # As with two classes, so few authors may have shown some of this correlation by luck.
    correlation = max(_correlation(standard, truth, rows.weights).mean(), _LEAST_CORRELATION)
    trust = _shrunk(correlation, rows.n_authors * (truth.shape[1] - 1)) / correlation
    thresholds = _matching_shares(standard, truth, rows) if cutoffs == "max_f1" else 0 * offset
    return thresholds, float(np.exp(power) * trust)


def _matching_shares(standard: np.ndarray, truth: np.ndarray, rows: Rows) -> np.ndarray:
    """Return the thresholds under which each class wins about as often as it is true."""
    sharpness, rounds = 4.0, 30
    # One more user in each class keeps a rare one from being ruled out.
    one_user = 1 / len(truth)
    shares, thresholds = np.average(truth, 0, rows.weights), np.zeros(truth.shape[1])
    for _ in range(rounds):
        wins = np.average(softmax(sharpness * (standard - thresholds), axis=1), 0, rows.weights)
        thresholds += np.log((wins + one_user) / (shares + one_user)) / sharpness
    return thresholds
