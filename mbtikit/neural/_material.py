"""What one fit of a neural estimator learns from, in the order in which its network reads it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mbtikit._core.calibration import Scores
from mbtikit._core.rows import Rows, merge_copies, require_one_each
from mbtikit._core.scoring import Answers
from mbtikit._core.target import Target
from mbtikit._core.trials import Trials
from mbtikit._core.users import Users

#: Takes the training users; returns what to train on in their place, and the user behind each.
Copier = Callable[[Users, Rows, np.random.Generator], tuple[Users, np.ndarray]]


class HeldOut(NamedTuple):
    """The scores of `trials`, each from the model of the fold that tests its author."""

    trials: Trials
    excerpts: Users
    scores: Scores
    folds: list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Material:
    """Masked users: first those whom the gradient steps see, and then the `validation` ones.

    All else, such as a probe, learns from the first `n_learnable`. That takes in the validation
    users, unless the caller set them apart.
    """

    users: Users
    target: Target
    rows: Rows
    n_train: int
    n_learnable: int

    @classmethod
    def split(
        cls,
        users: Users,
        target: Target,
        rows: Rows,
        fraction: float,
        copier: Copier,
        rng: np.random.Generator,
        learned: np.ndarray | None,
    ) -> Material:
        """Hold out validation users, but none whom an earlier fit has `learned` from."""
        train, validation = rows.hold_out(fraction, rng, learned)
        copies, sources = copier(users.take(train), rows.take(train), rng)
        order = np.concatenate([train[sources], validation])
        users = copies.followed_by(users.take(validation))
        return cls(users, target.take(order), rows.take(order), len(sources), len(order))

    def validated_on(self, users: Users, y: ArrayLike, fitted: Target) -> Material:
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

    def validate(self, score: Callable[[Users], Scores], n_outputs: int) -> HeldOut:
        """Try a model that has learned from the `train` users alone."""
        trials, excerpts = Trials.of(self.users, self.validation)
        if not len(self.validation):
            return HeldOut(trials, excerpts, Scores(np.empty((0, n_outputs)), np.empty(0)), [])
        scores = score(self.users.take(trials.whole_rows).followed_by(excerpts))
        return HeldOut(trials, excerpts, scores, [(self.train, self.validation)])

    def learnable(self) -> tuple[Users, Target, Rows]:
        first = np.arange(self.n_learnable)
        return self.users.take(first), self.target.take(first), self.rows.take(first)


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
