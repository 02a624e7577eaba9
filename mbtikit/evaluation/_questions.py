"""Labels as the questions that are scored: four traits, or else the labels themselves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mbtikit._labels import TRAITS, Target, check_labels, read_poles


@dataclass(frozen=True)
class Questions:
    """``answers[q][truth[user, q]]`` is the right answer to question ``names[q]``."""

    target: Target
    names: list[str]
    answers: np.ndarray
    truth: np.ndarray

    @classmethod
    def read(cls, y: Any) -> Questions:
        target = Target.read(y)
        target.require_two_classes()
        if target.class_types is None:
            return cls(target, ["label"], target.classes[None], target.codes[:, None])
        letters = np.array([list(trait[::-1]) for trait in TRAITS])
        return cls(target, list(TRAITS), letters, target.poles())

    @property
    def are_traits(self) -> bool:
        return self.target.class_types is not None

    @property
    def n_answers(self) -> int:
        return self.answers.shape[1]

    def answered(self, predicted: Any) -> np.ndarray:
        """Turn predicted labels into (users, questions) answers."""
        if self.are_traits:
            return read_poles(predicted, name="A prediction")
        matches = check_labels(predicted)[:, None] == self.target.classes
        return np.where(matches.any(axis=1), matches.argmax(axis=1), -1)[:, None]

    def shares(self, users: np.ndarray | slice) -> np.ndarray:
        """Return the (questions, answers) shares among `users`."""
        return (self.truth[users, :, None] == np.arange(self.n_answers)).mean(axis=0)
