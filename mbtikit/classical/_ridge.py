"""A ridge-like linear fit whose time and memory are linear in the number of users.

It departs from ridge in three ways:

- A feature is penalised less, the more it tells the 16 types apart in any way. So the traits,
  and their combinations, share what they know about which words matter.
- A direction of variance e is kept by e^2 / (e^2 + alpha^2), not e / (e + alpha), which drops
  the noisy ones more sharply.
- The weights of each block are orthogonal to its mean. A short text has less of the mean in it,
  and would otherwise be pushed to one side.

A fixed number of Lanczos steps solves for every target, fold and alpha together.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

_LANCZOS_STEPS = 12
# Contrasts' worth of belief that all features are alike; it matters with few classes.
_PRIOR_CONTRASTS = 1.0


class Solution(NamedTuple):
    """(targets, features) weights, the alpha behind them, and the out-of-fold scores."""

    coef: np.ndarray
    alpha: float
    tested: np.ndarray
    scores: np.ndarray


def solve(
    blocks: list[sparse.csr_matrix],
    targets: np.ndarray,
    contrasts: np.ndarray,
    weights: np.ndarray,
    held_out: list[np.ndarray],
    alphas: np.ndarray,
) -> Solution:
    """Fit (users, targets) on everyone and without each set of `held_out` rows.

    `contrasts` are (users, k) functions of the labels, by which the features are weighed.
    """
    by_fit = np.tile(weights[:, None], len(held_out) + 1)
    for fit, rows in enumerate(held_out, 1):
        by_fit[rows, fit] = 0
    by_fit *= np.count_nonzero(by_fit, axis=0) / by_fit.sum(axis=0)
    kernel = _Kernel(blocks, contrasts, by_fit)
    roots = np.sqrt(by_fit[..., None], dtype=np.float32)
    start = roots * (targets[:, None] - by_fit.T @ targets / by_fit.sum(axis=0)[:, None])
    basis, images, mixes = _lanczos(kernel, roots, start.astype(np.float32), alphas)
    tested = np.concatenate([np.empty(0, int), *held_out])
    fits = np.repeat(np.arange(1, len(held_out) + 1), list(map(len, held_out))).astype(int)
    scores = np.stack(
        [np.einsum("sut,uts->ut", images[:, tested, fits], mix[fits]) for mix in mixes]
    )
    best = _most_correlated(scores, targets[tested], weights[tested])
    duals = np.einsum("suft,fts->uft", basis, mixes[best].astype(np.float32))
    coef = np.vstack([part[:, 0] for part in kernel.coefficients(roots * duals)]).T
    return Solution(np.ascontiguousarray(coef), float(alphas[best]), tested, scores[best])


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 1e-30, bottom, np.inf).astype(top.dtype)


class _Kernel:
    """Multiplies (users, fits, targets) arrays by each fit's users-by-users kernel."""

    def __init__(
        self, blocks: list[sparse.csr_matrix], contrasts: np.ndarray, by_fit: np.ndarray
    ) -> None:
        self._blocks = blocks
        shares = by_fit / by_fit.sum(axis=0)
        self._means = [block.T @ shares.astype(np.float32) for block in blocks]
        self._priors, total = [], np.zeros(by_fit.shape[1])
        for block, mean in zip(blocks, self._means, strict=True):
            squares = sparse.csr_matrix((block.data**2, block.indices, block.indptr), block.shape)
            second = squares.T @ shares.astype(np.float32)
            # The floor is above the rounding error of the difference.
            variance = np.maximum(second - mean**2, 1e-4 * second)
            relevance = _relevance(block, variance, contrasts, by_fit)
            self._priors.append(relevance)
            total += (relevance * variance).sum(axis=0, dtype=np.float64)
        # With unit variance a user, alpha means the same on any data.
        self._priors = [_ratio(prior, total) for prior in self._priors]
        self._mean_directions = [
            _ratio(prior * mean, (prior * mean**2).sum(axis=0, dtype=np.float64))
            for prior, mean in zip(self._priors, self._means, strict=True)
        ]

    def coefficients(self, duals: np.ndarray) -> list[np.ndarray]:
        """Return each block's (features, fits, targets) weights."""
        parts, flat = [], duals.reshape(len(duals), -1)
        for index, block in enumerate(self._blocks):
            part = (block.T @ flat).reshape(-1, *duals.shape[1:])
            part *= self._priors[index][..., None]
            overlap = np.einsum("jf,jft->ft", self._means[index], part)
            part -= self._mean_directions[index][..., None] * overlap
            parts.append(part)
        return parts

    def __call__(self, duals: np.ndarray) -> np.ndarray:
        pairs = zip(self._blocks, self.coefficients(duals), strict=True)
        return np.add.reduce(
            [block @ part.reshape(len(part), -1) for block, part in pairs]
        ).reshape(duals.shape)


def _relevance(
    block: sparse.csr_matrix, variance: np.ndarray, contrasts: np.ndarray, by_fit: np.ndarray
) -> np.ndarray:
    """Return, for each fit, each feature's mean squared z-score against the contrasts."""
    relevance = np.empty_like(variance)
    for fit, weights in enumerate(by_fit.T):
        centred = weights[:, None] * (contrasts - np.average(contrasts, 0, weights))
        lengths = np.linalg.norm(centred, axis=0)
        unit = (centred[:, lengths > 1e-6] / lengths[lengths > 1e-6]).astype(np.float32)
        covariances = block.T @ unit
        squared = _ratio(np.einsum("jc,jc->j", covariances, covariances), variance[:, fit])
        relevance[:, fit] = (squared + _PRIOR_CONTRASTS) / (unit.shape[1] + _PRIOR_CONTRASTS)
    return relevance


def _lanczos(
    kernel: _Kernel, roots: np.ndarray, start: np.ndarray, alphas: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return Krylov vectors, their scores for all users, and each alpha's mix of them."""
    steps = min(_LANCZOS_STEPS, len(start))
    basis, images = np.zeros((2, steps, *start.shape), np.float32)
    projected = np.zeros((*start.shape[1:], steps, steps))
    length = np.linalg.norm(start, axis=0)
    basis[0] = _ratio(start, length)
    for step in range(steps):
        images[step] = kernel(roots * basis[step])
        residual, earlier = roots * images[step], basis[: step + 1]
        projected[..., step, : step + 1] = np.einsum("suft,uft->fts", earlier, residual)
        if step + 1 < steps:
            # Twice, because once leaves float32 vectors far from orthogonal.
            for _ in range(2):
                overlaps = np.einsum("suft,uft->fts", earlier, residual)
                residual -= np.einsum("suft,fts->uft", earlier, overlaps)
            # What is left of a solved problem is rounding noise, not a new direction.
            size = np.linalg.norm(residual, axis=0)
            basis[step + 1] = _ratio(residual, size * (size > 1e-3))
    values, vectors = np.linalg.eigh(projected)
    gains = values / (values**2 + alphas[:, None, None, None] ** 2)
    mixes = np.einsum("ftse,afte,fte,ft->afts", vectors, gains, vectors[:, :, 0], length)
    return basis, images, mixes


def _most_correlated(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> int:
    """Return the best of (alphas, users, targets) scores; with nothing to go by, the first."""
    if not len(weights):
        return 0
    centred = weights[:, None] * (targets - np.average(targets, 0, weights))
    spreads = np.einsum("aut,u->at", scores**2, weights) * (centred * targets).sum(axis=0)
    return int(_ratio((scores * centred).sum(axis=1), np.sqrt(abs(spreads))).sum(axis=1).argmax())
