"""True against predicted labels. Every score in the package, and its interval, comes from here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mbtikit._core import rules
from mbtikit._core.estimator import random_generator
from mbtikit._core.mbti import TRAITS, letters_of
from mbtikit._core.rows import author_codes, require_one_each
from mbtikit._core.rules import RandomState
from mbtikit._core.target import Columns, Target, columns_of, label_columns

CONFIDENCE = rules.Rule("between 0 and 1", lambda v: rules.FRACTION.accepts(v) and v > 0)


class Answers(NamedTuple):
    """(users, traits) positions among the `target`'s answers, which cover truth and predictions."""

    target: Target
    truth: np.ndarray
    predicted: np.ndarray

    @classmethod
    def read(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        types: Sequence[str] | None = None,
        names: Sequence[str] = (),
    ) -> Answers:
        """Pair up types, letters, labels or tables; two frames, by their columns' names."""
        truth, predicted = _read(y_true, types, "y_true"), _read(y_pred, types, "y_pred")
        values = _in_order_of(truth, predicted, names)
        pairs = list(zip(truth.values, values, strict=True))
        if any((true.dtype.kind == "U") != (said.dtype.kind == "U") for true, said in pairs):
            raise ValueError(
                f"y_true holds {_sample(truth)}, but y_pred holds {_sample(predicted)}. For "
                "integers that stand for MBTI types, pass types=."
            )
        target = Target.of_columns(truth._replace(values=list(map(np.concatenate, pairs))), None)
        return cls(target, *np.split(target.matrix, 2))

    @classmethod
    def like(cls, target: Target | None, y_true: ArrayLike, y_pred: ArrayLike) -> Answers:
        """Pair up the truth and the predictions of a model that was fitted on `target`."""
        types, names = (target.types, target.names) if target else (None, [])
        return cls.read(y_true, y_pred, types, names)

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
    values = _in_order_of(columns_of(y_true, "y_true"), columns_of(y_pred, "y_pred"), names)
    return Target.read_scores(y_true, "y_true"), np.column_stack(values)


def _in_order_of(truth: Columns, predicted: Columns, names: Sequence[str]) -> list[np.ndarray]:
    """Return the predicted columns, in the order of the true ones if both have names.

    A model predicts a bare array, so `names` are those of the table that it was fitted on.
    """
    if predicted.is_table and set(truth.names or ()) & set(names):
        predicted = predicted._replace(names=list(names))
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


def outcomes(truth: np.ndarray, predicted: np.ndarray, n_classes: int = 2) -> np.ndarray:
    """Return (..., 3, classes) flags: the class is true, it is predicted, and it is both."""
    is_true, is_predicted = (
        codes[..., None] == np.arange(n_classes) for codes in np.broadcast_arrays(truth, predicted)
    )
    return np.stack([is_true, is_predicted, is_true & is_predicted], axis=-2).astype(np.int8)


def macro_f1(totals: np.ndarray) -> np.ndarray:
    """Score summed `outcomes`. A class that is neither true nor predicted is left out."""
    mentions, hits = totals[..., :2, :].sum(axis=-2), totals[..., 2, :]
    return _ratio(2 * hits, mentions).sum(axis=-1) / (mentions > 0).sum(axis=-1)


def accuracy(totals: np.ndarray) -> np.ndarray:
    return totals[..., 2, :].sum(axis=-1) / totals[..., 0, :].sum(axis=-1)


def moments(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return (..., 6) terms: 1, the two scores, their squares and their product."""
    # Centred, so that the variances do not drown in rounding.
    center = truth.mean(axis=0)
    true, said = np.broadcast_arrays(truth - center, predicted - center)
    return np.stack([np.ones_like(true), true, said, true**2, said**2, true * said], axis=-1)


def r2(totals: np.ndarray) -> np.ndarray:
    """Score summed `moments`. As in scikit-learn, a constant truth gives 1 if met, else 0."""
    n, true, _, true_squares, said_squares, products = np.moveaxis(totals, -1, 0)
    errors, variation = true_squares - 2 * products + said_squares, true_squares - true**2 / n
    return np.where(errors == 0, 1, _ratio(variation - errors, variation))


def pearson_r(totals: np.ndarray) -> np.ndarray:
    """Score summed `moments`. Constant scores correlate with nothing."""
    n, true, said, true_squares, said_squares, products = np.moveaxis(totals, -1, 0)
    variations = (true_squares - true**2 / n) * (said_squares - said**2 / n)
    varies = variations > 1e-12 * true_squares * said_squares
    return _ratio(products - true * said / n, np.sqrt(variations * varies))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


def resampled_totals(
    tallies: np.ndarray, groups: ArrayLike | None, n_resamples: int, random_state: RandomState
) -> np.ndarray:
    """Sum (users, ...) tallies: first as they are, then for each resample of whole authors."""
    rules.integer(1).check("n_resamples", n_resamples)
    rules.RANDOM_STATE.check("random_state", random_state)
    authors = np.unique(author_codes(groups, len(tallies)), return_inverse=True)[1]
    flat = tallies.reshape(len(tallies), -1)
    membership = sparse.csr_array((np.ones(len(flat)), (authors, np.arange(len(flat)))))
    # Many authors have the same tallies, so it is quicker to draw among the distinct ones.
    distinct, counts = np.unique(membership @ flat, axis=0, return_counts=True)
    rng, shares = random_generator(random_state), counts / counts.sum()
    totals = [rng.multinomial(counts.sum(), shares) @ distinct for _ in range(n_resamples)]
    return np.reshape([counts @ distinct, *totals], (-1, *tallies.shape[1:]))


def with_interval(name: str, values: np.ndarray, confidence: float) -> dict[str, np.ndarray]:
    """Return the first row of `values`, and the percentile interval of the other rows."""
    CONFIDENCE.check("confidence", confidence)
    low, high = np.quantile(values[1:], [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
    return {name: values[0], f"{name}_low": low, f"{name}_high": high}
