"""What each output head is to learn: a trait, or one set of labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mbtikit._core.bootstrap import macro_f1, outcomes
from mbtikit._core.calibration_fit import best_cutoff, log_loss
from mbtikit._core.class_weights import ClassWeight, TraitWeight, weights_by_trait
from mbtikit._core.logistic import Linear, best_C, fit_logistic
from mbtikit._core.rows import Rows
from mbtikit._core.target import Target

_PROBE_CS = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)
_PROBE_FOLDS = 4
# The logit of a class that no training user has.
_ABSENT = -10.0


@dataclass(frozen=True)
class Head:
    name: str
    n_classes: int
    rows: Rows
    class_weight: TraitWeight

    def loss_weights(self, users: np.ndarray) -> np.ndarray:
        """Return the weights of `users`, with the classes equalised among them alone."""
        weights = self.rows.take(users).class_weights(self.class_weight)
        return weights / (weights.mean() or 1)

    def macro_f1(self, logits: np.ndarray, users: np.ndarray) -> float:
        rows, predicted = self.rows.take(users), logits.argmax(axis=1)
        if self.n_classes == 2 and self.class_weight == "auto":
            scores = logits[:, 1] - logits[:, 0]
            predicted = scores > best_cutoff(scores, rows.labels, rows)
        tallies = outcomes(rows.labels, predicted, self.n_classes)
        return float(macro_f1(np.tensordot(rows.weights, tallies, 1)))

    def loss(self, logits: np.ndarray, users: np.ndarray) -> float:
        return log_loss(logits, self.rows.labels[users], self.loss_weights(users))

    def probe(self, vectors: np.ndarray, users: np.ndarray, rng: np.random.Generator) -> Linear:
        """Fit a logistic regression on `users`' vectors; return each class's weights and bias."""
        present, labels = np.unique(self.rows.labels[users], return_inverse=True)
        rows = replace(self.rows.take(users), labels=labels, weights=self.loss_weights(users))
        weight, bias = (
            np.zeros((self.n_classes, vectors.shape[1])),
            np.full(self.n_classes, _ABSENT),
        )
        bias[present] = 0
        if len(present) > 1:
            solve = partial(fit_logistic, tol=1e-3)
            C = best_C(solve, vectors, rows, _PROBE_CS, rows.folds(_PROBE_FOLDS, rng))
            coef, intercept = solve(vectors, rows, C)
            halves = np.array([-0.5, 0.5]) if len(present) == 2 else np.ones(1)
            weight[present], bias[present] = halves[:, None] * coef, halves * intercept
        return Linear(weight, bias)


def heads_of(target: Target, rows: Rows, class_weight: ClassWeight) -> list[Head]:
    traits = target.names, target.answers, target.matrix.T, weights_by_trait(class_weight, target)
    return [
        Head(name, len(answers), rows.relabel(codes), weight)
        for name, answers, codes, weight in zip(*traits, strict=True)
    ]
