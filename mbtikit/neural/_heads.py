"""What each output head is to learn: four traits, or one set of labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from mbtikit._core.calibration import fit_separation, log_loss
from mbtikit._core.rows import Rows, weights_by_code, weights_by_pole
from mbtikit._core.target import TRAITS, Target
from mbtikit.classical._linear import Linear

_PROBE_STRENGTHS = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)


@dataclass(frozen=True)
class Head:
    name: str
    n_classes: int
    rows: Rows
    class_weight: Any

    def loss_weights(self, users: np.ndarray) -> np.ndarray:
        """Return the weights of `users`, with the classes equalised among them alone."""
        weights = self.rows.take(users).class_weights(self.class_weight)
        return weights / (weights.mean() or 1)

    def adjustment(self, logits: np.ndarray, users: np.ndarray) -> tuple[float, float]:
        """Return the cut-off and scale that held-out `users` suggest for a two-class head."""
        if self.n_classes != 2 or self.class_weight != "auto":
            return 0.0, 1.0
        rows = self.rows.take(users)
        return fit_separation(logits[:, 1] - logits[:, 0], rows.labels == 1, rows.weights)[:2]

    def macro_f1(self, logits: np.ndarray, users: np.ndarray) -> float:
        rows = self.rows.take(users)
        shift = np.eye(self.n_classes)[1] * self.adjustment(logits, users)[0]
        predicted = (logits - shift).argmax(axis=1)
        return float(f1_score(rows.labels, predicted, average="macro", sample_weight=rows.weights))

    def loss(self, logits: np.ndarray, users: np.ndarray) -> float:
        return log_loss(logits, self.rows.labels[users], self.loss_weights(users))

    def probe(self, vectors: np.ndarray, users: np.ndarray, rng: np.random.Generator) -> Linear:
        """Fit a logistic regression on `users`' vectors; return its weight and bias a class."""
        rows, weights = self.rows.take(users), self.loss_weights(users)
        everyone = np.arange(len(users))

        def fit(part: np.ndarray, strengths: tuple[float, ...]) -> list[Linear]:
            model, fits = LogisticRegression(warm_start=True, max_iter=1000, tol=1e-3), []
            for strength in strengths:
                model.set_params(C=strength).fit(vectors[part], rows.labels[part], weights[part])
                fits.append(self._per_class(model))
            return fits

        if len(np.unique(rows.labels)) < 2:
            bias = np.eye(self.n_classes)[rows.labels[0]] * 10
            return Linear(np.zeros((self.n_classes, vectors.shape[1])), bias)
        # The ramp keeps a tie, as when there are too few users for folds, from the weakest fit.
        losses = np.linspace(1e-9, 0, len(_PROBE_STRENGTHS))
        for train, test in rows.folds(4, rng):
            losses += [
                self.loss(model.scores(vectors[test]), users[test])
                for model in fit(train, _PROBE_STRENGTHS)
            ]
        return fit(everyone, (_PROBE_STRENGTHS[losses.argmin()],))[0]

    def _per_class(self, model: LogisticRegression) -> Linear:
        weight = np.zeros((self.n_classes, model.coef_.shape[1]))
        bias = np.full(self.n_classes, -10.0)
        halves = np.array([-0.5, 0.5]) if len(model.classes_) == 2 else np.ones(1)
        weight[model.classes_] = halves[:, None] * model.coef_
        bias[model.classes_] = halves * model.intercept_
        return Linear(weight, bias)


def trait_names(guessed: bool) -> list[str]:
    return [f"trait{t}" for t in range(len(TRAITS))] if guessed else list(TRAITS)


def trait_heads(target: Target, rows: Rows, class_weight: Any) -> list[Head]:
    names = trait_names(target.guessed)
    return [
        Head(name, 2, rows.relabel(poles), weights_by_pole(class_weight, trait, target))
        for trait, (name, poles) in enumerate(zip(names, target.poles().T, strict=True))
    ]


def label_head(target: Target, rows: Rows, class_weight: Any) -> Head:
    return Head("labels", len(target.classes), rows, weights_by_code(class_weight, target.classes))
