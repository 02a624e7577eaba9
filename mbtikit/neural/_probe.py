"""Linear heads fitted in closed form on the untrained network's vectors."""

from collections.abc import Callable

import numpy as np

from mbtikit._core.calibration import Scores
from mbtikit._core.calibration_fit import fit_calibration, skill
from mbtikit._core.logistic import Linear
from mbtikit._core.trials import Trials
from mbtikit.neural._material import HeldOut, Material

# Penalties on vectors of unit length; the first stands if there are too few users to choose.
_ALPHAS = np.array([1.0, 0.03, 0.1, 0.3, 2.0, 4.0, 8.0, 16.0, 32.0])
_FOLDS = 4
# Keeps rounding noise small in features on which the users hardly differ.
_LEAST_VARIANCE = 1e-5


class Probe:
    """Ridge regressions on standardised vectors, scaled to give log-odds. `fit` sets these."""

    #: A network's head weights: without the validation users, for training to start from.
    first: dict[str, np.ndarray]
    #: The same from every user that may be learned from.
    final: dict[str, np.ndarray]
    held_out: HeldOut

    def __init__(
        self, material: Material, prior: np.ndarray, n_heads: int, rng: np.random.Generator
    ) -> None:
        users, self._target, self._rows = material.learnable()
        self._train, self._prior, self._n_heads = material.train, prior, n_heads
        self._folds = self._rows.folds(_FOLDS, rng)
        self._trials, self.excerpts = Trials.of(users, np.arange(len(users)))

    def fit(self, whole: Scores, cut: Scores) -> dict[str, np.ndarray]:
        """Take the (users, heads, width) vectors of all users and of `excerpts`. Return `first`."""
        target, rows, trials = self._target, self._rows, self._trials
        # Attention starts uniform, so every head sees the same vector.
        vectors = whole.values[: len(rows), 0].astype(np.float64)
        mean, scale = vectors.mean(axis=0), np.sqrt(vectors.var(axis=0) + _LEAST_VARIANCE)
        standard, outputs = (vectors - mean) / scale, target.columns()
        tried = np.vstack([standard[trials.whole_rows], (cut.values[:, 0] - mean) / scale])
        evidence = np.r_[whole.evidence[trials.whole_rows], cut.evidence]

        def ridges(users: np.ndarray) -> list[Linear]:
            return _ridges(standard[users], outputs[users], rows.weights[users])

        def on_trials(model: Linear) -> Callable[[np.ndarray], Scores]:
            return lambda at: Scores(model.scores(tried[at]), evidence[at])

        finals = ridges(np.arange(len(rows)))
        by_fold = [(test, ridges(train)) for train, test in self._folds]
        by_alpha = [
            trials.score(on_trials(final), [(test, on_trials(m[a])) for test, m in by_fold])
            for a, final in enumerate(finals)
        ]
        best = int(np.argmax([skill(trials, scores, target, rows) for scores in by_alpha]))
        scores = by_alpha[best]
        typical = fit_calibration(trials, scores, target, rows, self._prior, "even")
        slope, shift = typical.slopes[-1], self._prior - typical.slopes[-1] * typical.centers[-1]
        self.first, self.final = (
            self._arrays(model.coef * slope[:, None], model.intercept * slope + shift, mean, scale)
            for model in (ridges(self._train)[best], finals[best])
        )
        log_odds = scores._replace(values=scores.values * slope + shift)
        self.held_out = HeldOut(trials, self.excerpts, log_odds, self._folds)
        return self.first

    def _arrays(
        self, coef: np.ndarray, intercept: np.ndarray, mean: np.ndarray, scale: np.ndarray
    ) -> dict[str, np.ndarray]:
        """A network has a logit for every class, where two classes share one row of `coef`."""
        is_binary, halves = len(coef) == self._n_heads, np.array([-0.5, 0.5])
        arrays = {
            "head.weight": coef[:, None] * halves[:, None] if is_binary else coef[None],
            "head.bias": np.outer(intercept, halves) if is_binary else intercept[None],
            "standard.mean": np.tile(mean, (self._n_heads, 1)),
            "standard.scale": np.tile(scale, (self._n_heads, 1)),
        }
        return {name: array.astype(np.float32) for name, array in arrays.items()}


def _ridges(features: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> list[Linear]:
    """Return, for each of the alphas, the regression of the centred outputs."""
    mean, weights = np.average(features, 0, weights), weights / weights.mean()
    weighted = (features - mean).T * weights
    variances, directions = np.linalg.eigh(weighted @ (features - mean))
    along = directions.T @ (weighted @ (outputs - np.average(outputs, 0, weights)))
    coefs = [(directions @ (along / (variances + a * len(mean))[:, None])).T for a in _ALPHAS]
    return [Linear(coef, -coef @ mean) for coef in coefs]
