"""A ridge-like linear fit whose time and memory are linear in the number of users.

It departs from ridge in three ways:

- A feature is penalised less, the more it tells the labels apart in any way. So the traits, and
  their combinations, share what they know about which words matter.
- A direction of variance e is kept by e^3 / (e^3 + alpha^3), not e / (e + alpha), which drops
  the noisy ones more sharply.
- The weights of each block are orthogonal to its mean. A short text has less of the mean in it,
  and would otherwise be pushed to one side.

A few Lanczos steps solve for every output, fit and alpha together. Fit 0 has all the
users, and each later one lacks a fold. In `einsum`, the axes are: u users, j features, f fits,
o outputs, c contrasts, a alphas, s Lanczos steps, and e the eigenvectors of those.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mbtikit._core.threads import map_in_threads

_MOST_LANCZOS_STEPS = 16
# The steps end when the latest one makes up less than this share of every solution's length.
_NEGLIGIBLE_SHARE = 0.03
_SHARPNESS = 3
# Relevance is smoothed as if every feature had a z-score of 1 on this many more contrasts.
_SMOOTHING_CONTRASTS = 1.0
# A feature's relevance is its mean squared z-score to this power, which favours the few best.
_RELEVANCE_POWER = 1.25
# A variance below this share of the mean square is the rounding error of their difference.
_LEAST_VARIANCE_SHARE = 1e-4
# A shorter residual is what rounding leaves of a solved problem, not a new direction.
_SHORTEST_NEW_DIRECTION = 1e-3
_SHORTEST_CONTRAST = 1e-6
_AS_GOOD_AS_ZERO = 1e-30
_VALUES_WORTH_THREADS = 200_000


class Solution(NamedTuple):
    """Each block's (features, fits, outputs) weights, and the alpha behind them."""

    coefs: list[np.ndarray]
    alpha: float


def solve(
    blocks: list[sparse.csr_array],
    outputs: np.ndarray,
    contrasts: np.ndarray,
    weights: np.ndarray,
    held_out: list[np.ndarray],
    alphas: np.ndarray,
) -> Solution:
    """Fit the centred (users, outputs) on everyone, and without each set of `held_out` rows.

    `contrasts` are (users, contrasts) functions of the labels, by which features are weighed.
    """
    weights_by_fit = np.tile(weights[:, None], len(held_out) + 1)
    for fit, rows in enumerate(held_out, 1):
        weights_by_fit[rows, fit] = 0
    weights_by_fit *= np.count_nonzero(weights_by_fit, axis=0) / weights_by_fit.sum(axis=0)
    kernel = _Kernel(blocks, contrasts, weights_by_fit)
    root_weights = np.sqrt(weights_by_fit[..., None], dtype=np.float32)
    means = weights_by_fit.T @ outputs / weights_by_fit.sum(axis=0)[:, None]
    start = (root_weights * (outputs[:, None] - means)).astype(np.float32)
    basis, basis_scores, mixes = _lanczos(kernel, root_weights, start, alphas)
    tested = np.concatenate([np.empty(0, int), *held_out])
    fits = np.repeat(np.arange(1, len(held_out) + 1), list(map(len, held_out))).astype(int)
    held_out_scores = np.einsum("suo,auos->auo", basis_scores[:, tested, fits], mixes[:, fits])
    best = _most_correlated(held_out_scores, outputs[tested], weights[tested])
    duals = np.einsum("sufo,fos->ufo", basis, mixes[best])
    return Solution(kernel.coefficients(root_weights * duals), float(alphas[best]))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, giving zero where the divisor is."""
    return top / np.where(bottom > _AS_GOOD_AS_ZERO, bottom, np.inf).astype(top.dtype)


class _Kernel:
    """Multiplies (users, fits, outputs) arrays by each fit's users-by-users kernel."""

    def __init__(
        self, blocks: list[sparse.csr_array], contrasts: np.ndarray, weights_by_fit: np.ndarray
    ) -> None:
        self._blocks = blocks
        shares = (weights_by_fit / weights_by_fit.sum(axis=0)).astype(np.float32)

        def measure(index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            block = blocks[index]
            squares = sparse.csr_array((block.data**2, block.indices, block.indptr), block.shape)
            mean, mean_square = block.T @ shares, squares.T @ shares
            variance = np.maximum(mean_square - mean**2, _LEAST_VARIANCE_SHARE * mean_square)
            relevance = _relevance(block, variance, contrasts, weights_by_fit)
            return mean, relevance, (relevance * variance).sum(axis=0, dtype=np.float64)

        # Means, scales and mean directions hold a (features, fits) array for each block.
        self._means, relevances, variances = zip(*self._by_block(measure), strict=True)
        total_variance = np.sum(variances, axis=0)
        # With unit variance per user, alpha means the same on any data.
        self._scales = [_ratio(relevance, total_variance) for relevance in relevances]
        self._mean_directions = [
            _ratio(scale * mean, (scale * mean**2).sum(axis=0, dtype=np.float64))
            for scale, mean in zip(self._scales, self._means, strict=True)
        ]

    def coefficients(self, duals: np.ndarray) -> list[np.ndarray]:
        """Return each block's (features, fits, outputs) weights."""
        return self._by_block(lambda index: self._coefficients(index, duals))

    def __call__(self, duals: np.ndarray) -> np.ndarray:
        def scores(index: int) -> np.ndarray:
            coef = self._coefficients(index, duals)
            return self._blocks[index] @ coef.reshape(len(coef), -1)

        return np.add.reduce(self._by_block(scores)).reshape(duals.shape)

    def _by_block[Result](self, work: Callable[[int], Result]) -> list[Result]:
        """Apply `work` to each block's index. The last block is the largest, so it starts first."""
        is_large = sum(block.nnz for block in self._blocks) > _VALUES_WORTH_THREADS
        backwards = reversed(range(len(self._blocks)))
        return list(map_in_threads(work, backwards, None if is_large else 1))[::-1]

    def _coefficients(self, index: int, duals: np.ndarray) -> np.ndarray:
        coef = (self._blocks[index].T @ duals.reshape(len(duals), -1)).reshape(-1, *duals.shape[1:])
        coef *= self._scales[index][..., None]
        score_of_mean = np.einsum("jf,jfo->fo", self._means[index], coef)
        coef -= self._mean_directions[index][..., None] * score_of_mean
        return coef


def _relevance(
    block: sparse.csr_array,
    variance: np.ndarray,
    contrasts: np.ndarray,
    weights_by_fit: np.ndarray,
) -> np.ndarray:
    """Return the (features, fits) relevance, from the z-scores against the contrasts."""
    relevance = np.empty_like(variance)
    for fit, weights in enumerate(weights_by_fit.T):
        centred = weights[:, None] * (contrasts - np.average(contrasts, 0, weights))
        lengths = np.linalg.norm(centred, axis=0)
        varies = lengths > _SHORTEST_CONTRAST
        covariances = block.T @ (centred[:, varies] / lengths[varies]).astype(np.float32)
        squared = _ratio(np.einsum("jc,jc->j", covariances, covariances), variance[:, fit])
        relevance[:, fit] = (squared + _SMOOTHING_CONTRASTS) / (varies.sum() + _SMOOTHING_CONTRASTS)
    return relevance**_RELEVANCE_POWER


def _lanczos(
    kernel: _Kernel, root_weights: np.ndarray, start: np.ndarray, alphas: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the Krylov basis, its scores for all users, and each alpha's mix of it.

    The first two are (steps, users, fits, outputs), and the last (alphas, fits, outputs, steps).
    """
    steps = min(_MOST_LANCZOS_STEPS, len(start))
    basis, basis_scores = np.zeros((2, steps, *start.shape), np.float32)
    projected_kernel = np.zeros((*start.shape[1:], steps, steps))
    start_length = np.linalg.norm(start, axis=0)
    basis[0] = _ratio(start, start_length)
    for step in range(steps):
        basis_scores[step] = kernel(root_weights * basis[step])
        residual, earlier = root_weights * basis_scores[step], basis[: step + 1]
        projected_kernel[..., step, : step + 1] = np.einsum("sufo,ufo->fos", earlier, residual)
        mixes = _mixes(projected_kernel[..., : step + 1, : step + 1], alphas)
        is_solved = abs(mixes[..., -1]) <= _NEGLIGIBLE_SHARE * np.linalg.norm(mixes, axis=-1)
        if is_solved.all() or step + 1 == steps:
            break
        # Twice, because once leaves float32 vectors far from orthogonal.
        for _ in range(2):
            overlaps = np.einsum("sufo,ufo->fos", earlier, residual)
            residual -= np.einsum("sufo,fos->ufo", earlier, overlaps)
        length = np.linalg.norm(residual, axis=0)
        basis[step + 1] = _ratio(residual, length * (length > _SHORTEST_NEW_DIRECTION))
    return earlier, basis_scores[: step + 1], (mixes * start_length[..., None]).astype(np.float32)


def _mixes(projected_kernel: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """Solve in the Krylov basis, for a start of length 1."""
    variances, directions = np.linalg.eigh(projected_kernel)
    variances, alphas = np.maximum(variances, 0), alphas[:, None, None, None]
    gains = variances ** (_SHARPNESS - 1) / (variances**_SHARPNESS + alphas**_SHARPNESS)
    return np.einsum("fose,afoe,foe->afos", directions, gains, directions[:, :, 0])


def _most_correlated(scores: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> int:
    """Return the best of (alphas, users, outputs) scores; with nothing to go by, the first."""
    if not len(weights):
        return 0
    centred = outputs - np.average(outputs, 0, weights)
    covariances = np.einsum("auo,uo,u->ao", scores, centred, weights)
    variances = np.einsum("auo,u->ao", scores**2, weights) * (weights @ centred**2)
    return int(_ratio(covariances, np.sqrt(variances)).sum(axis=1).argmax())
