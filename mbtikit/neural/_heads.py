"""What each output head is to learn: a trait, or one set of labels."""

from dataclasses import dataclass

import numpy as np

from mbtikit._core.bootstrap import macro_f1, outcomes
from mbtikit._core.calibration_fit import best_cutoff, log_loss
from mbtikit._core.class_weights import ClassWeight, TraitWeight, weights_by_trait
from mbtikit._core.rows import Rows
from mbtikit._core.target import Target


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


def heads_of(target: Target, rows: Rows, class_weight: ClassWeight) -> list[Head]:
    traits = target.names, target.answers, target.matrix.T, weights_by_trait(class_weight, target)
    return [
        Head(name, len(answers), rows.relabel(codes), weight)
        for name, answers, codes, weight in zip(*traits, strict=True)
    ]
