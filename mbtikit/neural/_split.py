"""The training and validation users of a neural fit, and a network's scores on held-out ones."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mbtikit._core.out_of_fold import CalibrationTexts, HeldOutScores
from mbtikit._core.rows import ClassWeight, Rows, base_log_odds, merge_copies, require_one_each
from mbtikit._core.scoring import Answers
from mbtikit._core.target import Target
from mbtikit._core.users import Users


class Validation(NamedTuple):
    """The `scores` of `texts`, each from the one of the (train, test) `folds` that tests it."""

    texts: CalibrationTexts
    folds: list[tuple[np.ndarray, np.ndarray]]
    scores: HeldOutScores


@dataclass(frozen=True)
class Split:
    """Masked users: first the `train` ones, whom gradient steps see, then the `validation` ones.

    The probe and the model of words learn from all the `rows_of_X`, so not from any `X_val`.
    """

    users: Users
    target: Target
    rows: Rows
    n_train: int
    n_from_X: int

    def with_validation_users(self, users: Users, y: ArrayLike, fitted: Target) -> Split:
        """Add the caller's validation users, whose labels are spelt as the `fitted` ones."""
        target = self.target.extended(_positions(y, len(users), fitted, self.target))
        everyone = self.users.followed_by(users)
        authors = merge_copies(everyone, np.arange(len(everyone)))[len(self.users) :]
        if len(copies := np.flatnonzero(authors < len(self.users))):
            raise ValueError(
                f"{len(copies)} users of X_val (the first is row {copies[0]}) are in X too, so "
                "they cannot validate it. Remove them from one of the two."
            )
        rows = Rows(
            target.codes,
            np.r_[self.rows.weights, np.full(len(users), self.rows.weights.mean())],
            np.r_[self.rows.groups, self.rows.groups.max() + 1 + authors],
            target.matrix,
        )
        return replace(self, users=everyone, target=target, rows=rows)

    @property
    def train(self) -> np.ndarray:
        return np.arange(self.n_train)

    @property
    def validation(self) -> np.ndarray:
        return np.arange(self.n_train, len(self.users))

    @property
    def rows_of_X(self) -> np.ndarray:
        return np.arange(self.n_from_X)

    def base_rate(self, class_weight: ClassWeight) -> np.ndarray:
        own = self.rows_of_X
        return base_log_odds(class_weight, self.target.take(own), self.rows.weights[own])


def _positions(y: ArrayLike, n_users: int, fitted: Target, learned: Target) -> np.ndarray:
    """Return y as (users, traits) positions among the answers that the heads have."""
    require_one_each("y_val", np.empty(np.shape(y)[:1]), n_users)
    given = Answers.like(fitted, y, fitted.classes[np.zeros(n_users, int)])
    spelt = given.target.spell(given.truth)
    if set(given.target.names) == set(fitted.names):
        spelt = spelt[:, list(map(given.target.names.index, fitted.names))]
    answers, labels = [each.tolist() for each in learned.answers], spelt.tolist()
    if fitted.has_traits and not learned.has_traits:
        # One head over whole types: its answers, and the labels, as lists of four letters.
        answers, labels = [fitted.spell(fitted.matrix).tolist()], [[row] for row in labels]
    try:
        return np.array([list(map(list.index, answers, row)) for row in labels])
    except ValueError as error:
        raise ValueError(f"y_val holds a label that y lacks: {error}.") from None
