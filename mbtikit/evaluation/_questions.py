"""Labels as the questions that are scored: four traits, or else the labels themselves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mbtikit._core.target import TRAITS, Target, check_labels, read_poles


@dataclass(frozen=True)
class Questions:
    """``answers[q][truth[user, q]]`` is the right answer to question ``names[q]``."""

    target: Target
    names: list[str]
    answers: np.ndarray
    truth: np.ndarray

    @classmethod
    def read(cls, y: Any, types: Sequence[str] | None = None) -> Questions:
        target = Target.read(y, types)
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
        matches = check_labels(predicted)[:, None] == self.target.classes
        codes = np.where(matches.any(axis=1), matches.argmax(axis=1), -1)
        if (class_types := self.target.class_types) is None:
            return codes[:, None]
        return read_poles(
            class_types[codes] if codes.min() >= 0 else predicted, name="A prediction"
        )

    def shares(self, users: np.ndarray | slice) -> np.ndarray:
        """Return the (questions, answers) shares among `users`."""
        return (self.truth[users, :, None] == np.arange(self.n_answers)).mean(axis=0)
