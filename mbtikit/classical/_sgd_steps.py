"""Minibatch stochastic gradient descent on sparse features."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from mbtikit._core.logistic import Linear
from mbtikit._core.ragged import offsets_of

# The intercept's feature is 1 for everyone, so it oscillates at rates that suit sparse words.
_FASTEST_INTERCEPT = 0.2


def _softmax_gradient(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return (expit(scores) if scores.shape[1] == 1 else softmax(scores, axis=1)) - targets


def _hinge_gradient(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    signs = 2 * targets - 1
    return -signs * (signs * scores < 1)


GRADIENTS = {"softmax": _softmax_gradient, "hinge": _hinge_gradient}


class Descent:
    """A linear model in training on `features`; `steps` counts its minibatches so far.

    Steps are taken as if the features were centred on `mean`. The optimum is the same, but the
    words that everyone writes no longer force a tiny learning rate.
    """

    def __init__(
        self,
        start: Linear,
        features: sparse.csr_array,
        mean: np.ndarray,
        loss: str,
        alpha: float,
        steps: int,
    ) -> None:
        # In the weights' precision, or every step would convert them twice.
        values = features.data.astype(np.float64), features.indices, features.indptr
        self._features = sparse.csr_array(values, features.shape)
        self._gradient, self._alpha, self._mean = GRADIENTS[loss], alpha, mean
        self._overlaps = self._features @ self._mean
        self._mean_overlap = self._mean @ self._mean
        # The coefficients are _shrinkage * (_sparse - outer(_mean, _dense)), so that neither the
        # penalty nor the centring has to touch every one of them at every step.
        self._sparse = np.array(start.coef.T, np.float64, order="C")
        self._dense = np.zeros(len(start.intercept))
        self._shrinkage = 1.0
        self._mean_score = self._mean @ self._sparse
        self._centred_intercept = start.intercept + self._mean_score
        self.steps = steps

    def model(self) -> Linear:
        coef = self._shrinkage * (self._sparse - np.outer(self._mean, self._dense))
        return Linear(coef.T, self._centred_intercept - self._mean_score)

    def run_epoch(
        self,
        batches: list[np.ndarray],
        labels: np.ndarray,
        weights: np.ndarray,
        rate: Callable[[int], float],
    ) -> None:
        """Take a step on each batch of rows; `rate` is a function of the step's number."""
        # Indexing a sparse matrix for each batch would take as long as the step.
        shuffled = self._features[np.concatenate(batches)]
        for rows, start in zip(batches, offsets_of(map(len, batches)).tolist(), strict=False):
            bounds = shuffled.indptr[start : start + len(rows) + 1]
            values = slice(bounds[0], bounds[-1])
            parts = shuffled.data[values], shuffled.indices[values], bounds - bounds[0]
            features = sparse.csr_array(parts, (len(rows), shuffled.shape[1]))
            self._step(features, rows, labels[rows], weights[rows], rate(self.steps))

    def _step(
        self,
        features: sparse.csr_array,
        batch: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        rate: float,
    ) -> None:
        overlaps = self._overlaps[batch]
        outputs = np.arange(len(self._dense))
        targets = labels[:, None] == (outputs if len(outputs) > 1 else 1)
        scores = self._shrinkage * (features @ self._sparse - np.outer(overlaps, self._dense))
        scores += self._centred_intercept - self._mean_score
        slopes = self._gradient(scores, targets) * (weights[:, None] / len(batch))
        self._shrink(max(1 - rate * self._alpha, 0))
        moves = -rate / self._shrinkage * slopes
        sizes = np.diff(features.indptr)
        for column, by_row in zip(self._sparse.T, moves.T, strict=True):
            np.add.at(column, features.indices, features.data * by_row.repeat(sizes))
        self._dense += moves.sum(axis=0)
        self._mean_score -= rate * (overlaps - self._mean_overlap) @ slopes
        self._centred_intercept -= min(rate, _FASTEST_INTERCEPT) * slopes.sum(axis=0)
        self.steps += 1

    def _shrink(self, factor: float) -> None:
        self._mean_score *= factor
        self._shrinkage *= factor
        if self._shrinkage < 1e-6:
            self._sparse *= self._shrinkage
            self._dense *= self._shrinkage
            self._shrinkage = 1.0
