"""A linear probe: ridge heads on the network's vectors, before any fine-tuning."""

from typing import NamedTuple

import numpy as np

from mbtikit._core.calibration import Scores
from mbtikit._core.calibration_fit import fit_calibration, mean_correlation
from mbtikit._core.out_of_fold import CalibrationTexts
from mbtikit.classical._linear import LinearHead
from mbtikit.neural._split import Split, Validation

# Penalties on vectors of unit length; the first stands if there are too few users to choose.
_ALPHAS = np.array([1.0, 0.03, 0.1, 0.3, 2.0, 4.0, 8.0, 16.0, 32.0])
_FOLDS = 4
# Keeps rounding noise small in features on which the users hardly differ.
_LEAST_VARIANCE = 1e-5


class Probe(NamedTuple):
    """Ridge regressions on standardised vectors, as a network's head weights that give log-odds."""

    #: Without the validation users, for training to start from.
    first_heads: dict[str, np.ndarray]
    #: From all users of X, in case no epoch does better.
    final_heads: dict[str, np.ndarray]
    validation: Validation


def fit_probe(
    vectors: Scores,
    excerpts: Scores,
    texts: CalibrationTexts,
    split: Split,
    base_rate: np.ndarray,
    rng: np.random.Generator,
) -> Probe:
    """Take the (users, heads, width) vectors of the split's users, and of the texts' excerpts."""
    target, rows = split.target.take(split.rows_of_X), split.rows.take(split.rows_of_X)
    # Attention starts uniform, so every head sees the same vector.
    whole = vectors.values[split.rows_of_X, 0].astype(np.float64)
    mean, scale = whole.mean(axis=0), np.sqrt(whole.var(axis=0) + _LEAST_VARIANCE)
    standard, outputs = (whole - mean) / scale, target.columns()

    def ridges(train: np.ndarray) -> list[LinearHead]:
        return _ridges(standard[train], outputs[train], rows.weights[train])

    # Out-of-fold scores choose the penalty.
    folds = rows.folds(_FOLDS, rng)
    features = np.vstack([standard[texts.whole_rows], (excerpts.values[:, 0] - mean) / scale])
    evidence = np.r_[vectors.evidence[texts.whole_rows], excerpts.evidence]
    finals, by_fold = ridges(split.rows_of_X), [(test, ridges(train)) for train, test in folds]
    by_alpha = []
    for index, final in enumerate(finals):
        models = [(test, heads[index].scores) for test, heads in by_fold]
        by_alpha.append(
            texts.score_out_of_fold(features, evidence, len(base_rate), models, final.scores)
        )
    best = int(np.argmax([mean_correlation(scores, target, rows) for scores in by_alpha]))

    # They also give the slope and the shift that turn a regression's output into log-odds.
    typical = fit_calibration(by_alpha[best], target, rows, base_rate, "midpoint")
    slope, shift = typical.slopes[-1], base_rate - typical.slopes[-1] * typical.centers[-1]
    first_heads, final_heads = (
        _head_arrays(
            coef * slope[:, None], intercept * slope + shift, mean, scale, len(target.names)
        )
        for coef, intercept in (ridges(split.train)[best], finals[best])
    )
    log_odds = by_alpha[best]._replace(values=by_alpha[best].values * slope + shift)
    return Probe(first_heads, final_heads, Validation(texts, folds, log_odds))


def _head_arrays(
    coef: np.ndarray, intercept: np.ndarray, mean: np.ndarray, scale: np.ndarray, n_heads: int
) -> dict[str, np.ndarray]:
    """A network has a logit for every class, where two classes share one row of `coef`."""
    is_binary, halves = len(coef) == n_heads, np.array([-0.5, 0.5])
    arrays = {
        "head.weight": coef[:, None] * halves[:, None] if is_binary else coef[None],
        "head.bias": np.outer(intercept, halves) if is_binary else intercept[None],
        "standard.mean": np.tile(mean, (n_heads, 1)),
        "standard.scale": np.tile(scale, (n_heads, 1)),
    }
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _ridges(features: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> list[LinearHead]:
    """Return, for each of the alphas, the regression of the centred outputs."""
    mean, weights = np.average(features, 0, weights), weights / weights.mean()
    weighted = (features - mean).T * weights
    variances, directions = np.linalg.eigh(weighted @ (features - mean))
    along = directions.T @ (weighted @ (outputs - np.average(outputs, 0, weights)))
    coefs = [(directions @ (along / (variances + a * len(mean))[:, None])).T for a in _ALPHAS]
    return [LinearHead(coef, -coef @ mean) for coef in coefs]
