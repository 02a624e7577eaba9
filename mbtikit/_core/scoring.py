"""True and predicted labels side by side. Every score in the package comes from here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mbtikit._core.bootstrap import macro_f1, outcomes
from mbtikit._core.labels import Columns, columns_of, label_columns
from mbtikit._core.mbti import TRAITS, letters_of
from mbtikit._core.rows import require_one_each
from mbtikit._core.target import Target


class Answers(NamedTuple):
    """(users, traits) positions among the `target`'s answers, which cover both sides."""

    target: Target
    truth: np.ndarray
    predicted: np.ndarray

    @classmethod
    def read(
        cls, y_true: ArrayLike, y_pred: ArrayLike, types: Sequence[str] | None = None
    ) -> Answers:
        """Pair up types, letters, labels or tables; two frames, by their columns' names."""
        return cls._paired(_read(y_true, types, "y_true"), _read(y_pred, types, "y_pred"))

    @classmethod
    def like(cls, target: Target | None, y_true: ArrayLike, y_pred: ArrayLike) -> Answers:
        """Pair up the truth and the predictions of a model that was fitted on `target`."""
        if target is None:
            return cls.read(y_true, y_pred)
        truth = _read(y_true, target.types, "y_true")
        predicted = _read(y_pred, target.types, "y_pred")
        return cls._paired(truth, _named(predicted, target.names, truth))

    @classmethod
    def _paired(cls, truth: Columns, predicted: Columns) -> Answers:
        values = _in_order_of(truth, predicted)
        are_text = [
            [column.dtype.kind == "U" for column in side] for side in (truth.values, values)
        ]
        if are_text[0] != are_text[1]:
            raise ValueError(
                f"y_true holds {_sample(truth)}, but y_pred holds {_sample(predicted)}. For "
                "integers that stand for MBTI types, pass types=."
            )
        both = list(map(np.concatenate, zip(truth.values, values, strict=True)))
        target = Target.of_columns(truth._replace(values=both), None)
        return cls(target, *np.split(target.matrix, 2))

    def of_majority(self) -> Answers:
        """Predict, for everyone, each trait's commonest true answer."""
        commonest = [np.bincount(trait).argmax() for trait in self.truth.T]
        return self._replace(predicted=np.broadcast_to(commonest, self.truth.shape))

    def outcomes(self) -> np.ndarray:
        return outcomes(self.truth, self.predicted, max(2, *map(len, self.target.answers)))

    def macro_f1(self, sample_weight: ArrayLike | None = None) -> np.ndarray:
        """Return each trait's macro-F1."""
        n_users = len(self.truth)
        weights = np.ones(n_users) if sample_weight is None else np.asarray(sample_weight, float)
        require_one_each("sample_weight", weights, n_users)
        return macro_f1(np.tensordot(weights, self.outcomes(), 1))


def are_scores(y: ArrayLike) -> bool:
    """Say whether y holds fractions, or is a table with over two numbers in a column."""
    columns = columns_of(y).values
    numbers = [column for column in columns if column.dtype.kind in "iuf"]
    has_many = len(columns) > 1 and any(len(np.unique(each)) > 2 for each in numbers)
    return has_many or any((each % 1).any() for each in numbers)


def paired_scores(
    y_true: ArrayLike, y_pred: ArrayLike, names: Sequence[str] = ()
) -> tuple[Target, np.ndarray]:
    """Return the true scores, and the (users, traits) predictions of a model with these traits."""
    Target.read_scores(y_pred, "y_pred")
    truth, predicted = columns_of(y_true, "y_true"), columns_of(y_pred, "y_pred")
    values = _in_order_of(truth, _named(predicted, names, truth))
    return Target.read_scores(y_true, "y_true"), np.column_stack(values)


def _named(predicted: Columns, names: Sequence[str], truth: Columns) -> Columns:
    """Name a model's predicted columns, in case the true ones come in another order."""
    is_named = predicted.is_table and set(truth.names or ()) & set(names)
    return predicted._replace(names=list(names)) if is_named else predicted


def _in_order_of(truth: Columns, predicted: Columns) -> list[np.ndarray]:
    """Return the predicted columns, ordered as the true ones if both have names."""
    n_users, n_predicted = len(truth.values[0]), len(predicted.values[0])
    if n_users != n_predicted or not n_users:
        raise ValueError(f"y_true has {n_users} users, but y_pred has {n_predicted}.")
    if len(truth.values) != len(predicted.values):
        raise ValueError(
            f"y_true has {_sample(truth)} for a user, but y_pred {_sample(predicted)}."
        )
    if not (truth.names and predicted.names):
        return predicted.values
    if set(truth.names) != set(predicted.names):
        raise ValueError(f"y_true has the columns {truth.names}, but y_pred {predicted.names}.")
    return [predicted.values[predicted.names.index(name)] for name in truth.names]


def _read(y: ArrayLike, types: Sequence[str] | None, name: str) -> Columns:
    """Return y's columns, with any form of types as one column of upper-case codes."""
    columns = label_columns(y, name)
    target = Target.of_columns(columns, types, name)
    if target.kind == "types":
        letters = letters_of(target.profiles)
    elif _are_trait_letters(target):
        letters = np.char.upper(target.classes.astype("U1"))
    else:
        return columns
    codes = np.ascontiguousarray(letters).view("U4")[:, 0]
    return Columns([codes[target.codes]], None, is_table=False)


def _are_trait_letters(target: Target) -> bool:
    return len(target.answers) == len(TRAITS) and all(
        {str(answer).upper() for answer in answers} <= set(trait)
        for answers, trait in zip(target.answers, TRAITS, strict=True)
    )


def _sample(columns: Columns) -> list[object]:
    return [column[0].item() for column in columns.values]
