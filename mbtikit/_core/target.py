"""What is predicted: named traits, each user's answer to each, and the way back to y."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from mbtikit._core.mbti import TRAITS, TYPE_LIST, TYPES, TYPES_HINT, poles_of, types_of
from mbtikit._core.records import record
from mbtikit._core.users import is_frame

_SCORE_STRATA = 5


class Columns(NamedTuple):
    """The columns of y. `names` is None unless y is a frame with text for names."""

    values: list[np.ndarray]
    names: list[str] | None
    is_table: bool


def columns_of(y: ArrayLike, name: str = "y") -> Columns:
    """Return y as 1-D arrays of strings or numbers, with none missing."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    names = list(getattr(y, "columns", ()))
    if is_frame(y) and all(isinstance(column, str) for column in names):
        if len(set(names)) < len(names):
            raise ValueError(f"{name} has two columns of one name: {names}.")
        values = [_checked(y[column], f"{name}[{column!r}]") for column in names]
        return Columns(values, names, is_table=True)
    array = _as_array(y)
    if array.ndim == 1:
        return Columns([_checked(array, name)], None, is_table=False)
    if array.ndim != 2 or not array.shape[1]:
        raise ValueError(
            f"{name} must have one label such as 'INFP' for each user, or a column for each "
            f"trait; got shape {array.shape}."
        )
    values = [_checked(column, f"column {i} of {name}") for i, column in enumerate(array.T)]
    return Columns(values, None, is_table=True)


def label_columns(y: ArrayLike, name: str = "y") -> Columns:
    """Return `columns_of` class labels. As in scikit-learn, one column is no table."""
    columns = columns_of(y, name)
    if columns.is_table and len(columns.values) == 1:
        return Columns([column_or_1d(columns.values[0][:, None], warn=True)], None, is_table=False)
    return columns


def side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """Return the columns as one array, without turning numbers into text."""
    is_mixed = len({column.dtype.kind == "U" for column in columns}) > 1
    return np.column_stack([column.astype(object) if is_mixed else column for column in columns])


def _as_array(y: ArrayLike) -> np.ndarray:
    # A list is kept as objects, or NumPy would turn a NaN among strings into "nan".
    array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    return array.astype(object) if array.dtype.kind == "T" else array


def _checked(column: ArrayLike, name: str) -> np.ndarray:
    labels = _as_array(column)
    if labels.dtype == object or (labels.dtype.kind == "f" and np.isnan(labels).any()):
        values = labels.tolist()
        kinds = str if any(isinstance(v, str) for v in values) else (int, float, np.generic)
        for row, value in enumerate(values):
            if not isinstance(value, kinds) or value != value:
                raise ValueError(f"Row {row} of {name} is {value!r}, not a label. Drop that user.")
        labels = np.array(values)
    return labels


@record
@dataclass(frozen=True, eq=False)
class Target:
    """The labels or scores of some users.

    ========  ===========================  =====================================================
    `kind`    y is                         the traits are
    ========  ===========================  =====================================================
    types     MBTI types                   EI, SN, TF and JP; the second answer is E, S, T or J
    table     two-class columns            the columns, each with its two classes sorted
    labels    one column of other classes  one, "label", whose answers are the classes
    scores    numbers                      the columns, which have no `answers`
    ========  ===========================  =====================================================

    User ``u`` has the label ``classes[codes[u]]`` (in a table, a whole row), and for trait ``t``
    the answer ``answers[t][profiles[codes[u], t]]``. Of scores, `profiles` holds the numbers.
    `types` is what integer labels stand for, and `guessed` says that this was only assumed.
    """

    kind: Literal["types", "table", "labels", "scores"]
    names: list[str]
    answers: list[np.ndarray]
    classes: np.ndarray
    profiles: np.ndarray
    codes: np.ndarray
    types: list[str] | None = None
    guessed: bool = False

    @classmethod
    def read(
        cls, y: ArrayLike | Target, types: Sequence[str] | None = None, *, guess: bool = False
    ) -> Target:
        """Read class labels to learn from. With `guess`, exactly 0..15 are the types in order.

        A fold of a `Target` passes as it is, and so still knows the classes that it lacks.
        """
        if isinstance(y, Target):
            return y
        target = cls.of_columns(label_columns(y), types)
        n_classes = len(target.classes)
        are_ranks = target.classes.tolist() == list(range(n_classes))
        if guess and are_ranks and target.kind == "labels" and n_classes == len(TYPES):
            named = cls.read(y, TYPES)
            return replace(named, names=_numbered(len(TRAITS)), guessed=True)
        if types is not None and are_ranks and len(types) > n_classes:
            raise ValueError(
                f"types= names {len(types)} types, but y holds just 0 to {n_classes - 1}. If a "
                "vote or a stack numbered a training set that lacks a rare type, those would be "
                "read as the wrong types. Drop the types that are rarer than the folds, or list "
                "only the types that y holds."
            )
        if target.kind == "types":
            target._require_one_spelling()
        if target.kind == "table":
            target._require_two_answers()
        return target

    @classmethod
    def of_columns(cls, columns: Columns, types: Sequence[str] | None, name: str = "y") -> Target:
        """Read class labels as they are, however few their classes."""
        for column in columns.values:
            if column.dtype.kind == "f" and (column % 1).any():
                raise ValueError(
                    f"Unknown label type: {name} holds continuous scores, such as "
                    f"{column[column % 1 != 0][0]}, not classes. Use TraitRegressor for those."
                )
        if types is not None:
            TYPE_LIST.check("types", types)
            types = [str(label).upper() for label in types]
        if columns.is_table:
            return cls._of_table(columns)
        classes, codes = np.unique(columns.values[0], return_inverse=True)
        if (class_types := types_of(classes, types, name)) is None:
            return cls.of_labels(classes, codes)
        letters = [np.array(list(trait[::-1])) for trait in TRAITS]
        return cls("types", list(TRAITS), letters, classes, poles_of(class_types), codes, types)

    @classmethod
    def of_labels(cls, classes: np.ndarray, codes: np.ndarray) -> Target:
        return cls("labels", ["label"], [classes], classes, np.arange(len(classes))[:, None], codes)

    @classmethod
    def _of_table(cls, columns: Columns) -> Target:
        found = [np.unique(column) for column in columns.values]
        # A column of one class, as in a small fold, borrows another from its neighbours if it can.
        pairs = [each for each in found if len(each) == 2]
        answers = [
            each
            if len(each) != 1
            else next((p for p in pairs if each.item() in p.tolist()), each.repeat(2))
            for each in found
        ]
        by_trait = zip(answers, columns.values, strict=True)
        matrix = np.column_stack(
            [each.searchsorted(values, "right") - 1 for each, values in by_trait]
        )
        profiles, first, codes = np.unique(matrix, axis=0, return_index=True, return_inverse=True)
        classes = side_by_side([column[first] for column in columns.values])
        names = columns.names or _numbered(len(answers))
        return cls("table", names, answers, classes, profiles, codes.ravel())

    @classmethod
    def read_scores(cls, y: ArrayLike, name: str = "y") -> Target:
        """Read one or several columns of numbers. `classes` is y itself."""
        columns = columns_of(y, name)
        for column in columns.values:
            if column.dtype.kind not in "biuf" or not np.isfinite(column).all():
                raise ValueError(
                    f"{name} must hold finite numbers; got {column[:3].tolist()}... For classes, "
                    "use MBTIClassifier."
                )
        scores = np.column_stack(columns.values).astype(np.float64)
        names = columns.names or (_numbered(scores.shape[1]) if columns.is_table else ["score"])
        as_given = scores if columns.is_table else scores[:, 0]
        return cls("scores", names, [], as_given, scores, np.arange(len(scores)))

    @property
    def has_traits(self) -> bool:
        """Whether there is a two-class answer for each of several traits."""
        return self.kind in ("types", "table")

    @property
    def matrix(self) -> np.ndarray:
        """The (users, traits) positions among the `answers`, or the scores."""
        return self.profiles[self.codes]

    @property
    def y(self) -> np.ndarray:
        """The users' labels as they were given."""
        return self.classes[self.codes]

    @property
    def present(self) -> np.ndarray:
        """The positions of the `classes` that some user has."""
        return np.unique(self.codes)

    def take(self, rows: np.ndarray) -> Target:
        return replace(self, codes=self.codes[rows])

    def extended(self, matrix: np.ndarray) -> Target:
        """Add users, given as positions among the answers. The result spells no labels."""
        profiles = np.vstack([self.profiles, matrix])
        codes = np.r_[self.codes, len(self.profiles) : len(profiles)]
        return replace(self, profiles=profiles, codes=codes)

    def without_users(self) -> Target:
        """Return what a fitted model keeps: each class that occurs, once, and no one's scores."""
        if self.kind == "scores":
            nobody = slice(0)
            parts = {part: getattr(self, part)[nobody].copy() for part in ("classes", "profiles")}
            return replace(self, codes=self.codes[nobody].copy(), **parts)
        return replace(self, codes=self.present)

    def as_one_label(self) -> Target:
        """Return the classes that occur as the answers of a single trait."""
        return Target.of_labels(
            self.classes[self.present], np.searchsorted(self.present, self.codes)
        )

    def as_classes(self) -> Target:
        """Return scores as a table that says who is above the mean; other kinds as they are."""
        if self.kind != "scores":
            return self
        is_high = self.matrix > self.matrix.mean(axis=0)
        table = Target._of_table(Columns(list(is_high.T), self.names, is_table=True))
        return replace(table, answers=[np.array(["low", "high"])] * len(self.names))

    def strata(self) -> np.ndarray:
        """Return a number for each user, of which every fold should have its share."""
        if self.kind != "scores":
            return self.codes
        return np.argsort(np.argsort(self.matrix[:, 0])) * _SCORE_STRATA // len(self.codes)

    def columns(self) -> np.ndarray:
        """Return the (users, outputs) numbers that a model learns to give.

        They are the scores; or 0 and 1 for each two-class trait; or for each of more classes.
        """
        if self.kind == "labels" and len(self.classes) > 2:
            return (self.matrix == np.arange(len(self.classes))).astype(np.int64)
        return self.matrix

    def spell(self, matrix: np.ndarray) -> np.ndarray:
        """Turn (users, traits) positions into answers."""
        return side_by_side([each[at] for each, at in zip(self.answers, matrix.T, strict=True)])

    def constant_answers(self) -> dict[int, int]:
        """Return the traits for which everyone has one answer, and its position."""
        matrix = self.matrix
        return {int(t): int(matrix[0, t]) for t in np.flatnonzero(np.ptp(matrix, axis=0) == 0)}

    def warn_of_constant_traits(self) -> None:
        for trait, position in self.constant_answers().items():
            answer = self.answers[trait][position]
            warnings.warn(
                f"Every training user is {answer}, so trait {self.names[trait]} will always be "
                f"predicted as {answer}.",
                stacklevel=2,
            )

    def require_two_classes(self) -> None:
        if len(self.present) < 2:
            only = self.classes[self.present].tolist()[0]
            raise ValueError(f"y holds one class only, {only!r}; at least two are needed.")

    def require_known_answers(self) -> None:
        if self.guessed:
            raise ValueError(f"The labels 0..15 are not known to be MBTI types. {TYPES_HINT}")

    def _require_one_spelling(self) -> None:
        for profile in self.profiles:
            if len(spellings := self.classes[(self.profiles == profile).all(axis=1)].tolist()) > 1:
                code = spellings[0].upper()
                raise ValueError(f"y spells {code} in several ways: {spellings}. Use one case.")

    def _require_two_answers(self) -> None:
        for name, answers in zip(self.names, self.answers, strict=True):
            if len(answers) != 2:
                cure = " For scores, use TraitRegressor." * (answers.dtype.kind in "iuf")
                raise ValueError(
                    f"Each column of y must hold two classes, but {name!r} holds "
                    f"{len(answers)}: {answers[:4].tolist()}.{cure}"
                )


def _numbered(n_traits: int) -> list[str]:
    return [f"trait{number}" for number in range(n_traits)]
