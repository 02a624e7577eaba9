"""Labels, weights and author groups of the training rows, and splits that respect them."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from mbtikit._core.rules import POSITIVE
from mbtikit._core.target import TRAITS, TYPES_HINT, Target


@dataclass(frozen=True)
class Rows:
    """Integer labels with a positive weight and an integer author group each."""

    labels: np.ndarray
    weights: np.ndarray
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> Rows:
        return Rows(self.labels[rows], self.weights[rows], self.groups[rows])

    def relabel(self, labels: np.ndarray) -> Rows:
        return Rows(labels, self.weights, self.groups)

    def class_weights(self, class_weight: Any, totals: np.ndarray | None = None) -> np.ndarray:
        """Return each row's weight times its class's; a dict is keyed by integer label.

        Balancing goes by `totals`, each class's total weight, which default to these rows'.
        """
        if class_weight is None:
            return self.weights
        totals = np.bincount(self.labels, self.weights) if totals is None else totals
        if isinstance(class_weight, dict):
            factors = np.array([class_weight.get(label, 1.0) for label in range(len(totals))])
            return self.weights * factors[self.labels]
        return self.weights * totals.sum() / (np.count_nonzero(totals) * totals[self.labels])

    def equalized(self, features: Any, rng: np.random.Generator) -> tuple[Any, Rows]:
        """Halve large classes and double small ones until none is twice another."""
        classes = [
            rng.permutation(np.flatnonzero(self.labels == c)) for c in np.unique(self.labels)
        ]
        sizes = np.array([len(members) for members in classes])
        if sizes.max() >= 2 * sizes.min():
            # Chasing the extremes can cycle, so all go to one octave: the tightest near the middle.
            logs = np.log2(sizes)
            floors = np.ceil(sizes * 2.0 ** np.round(logs.mean() - 0.5 - logs))
            options = [_within_octave(sizes, floor) for floor in floors]
            sizes = min(options, key=lambda option: option.max() / option.min())
        drawn = np.concatenate(list(map(np.resize, classes, sizes)))
        return features[drawn], self.take(drawn)

    def spread(self, rng: np.random.Generator) -> np.ndarray:
        """Give each row its author's rank, authors being shuffled and then sorted by label.

        Evenly spaced ranks are thus a stratified sample of whole authors, however rare a label.
        """
        _, first_rows, author = np.unique(self.groups, return_index=True, return_inverse=True)
        order = np.lexsort((rng.random(len(first_rows)), self.labels[first_rows]))
        return np.argsort(order)[author]

    def folds(self, n_folds: int, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return up to `n_folds` stratified (train, test) rows."""
        fold = self.spread(rng) % n_folds
        splits = [self._split(fold == k) for k in range(n_folds)]
        return [(train, test) for train, test in splits if len(test)]

    def hold_out(self, fraction: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return stratified (train, validation) rows."""
        rank = self.spread(rng)
        return self._split(np.floor((rank + 1) * fraction) > np.floor(rank * fraction))

    def checked_splits(self, cv: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return a scikit-learn splitter's splits, provided that none divides an author."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The (groups parameter|least populated class)")
            splits = list(cv.split(self.labels, self.labels, self.groups))
        if any(np.isin(self.groups[test], self.groups[train]).any() for train, test in splits):
            raise ValueError(
                f"cv={cv!r} puts one author on both sides of a split. Use an integer or "
                "StratifiedGroupKFold."
            )
        return splits

    def _split(self, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Hold out `held`, but for the authors without whom training would lack a label."""
        lost_labels = np.setdiff1d(self.labels, self.labels[~held])
        held = held & ~np.isin(self.groups, self.groups[np.isin(self.labels, lost_labels)])
        return np.flatnonzero(~held), np.flatnonzero(held)


def _within_octave(sizes: np.ndarray, floor: float) -> np.ndarray:
    while sizes.min() < floor or sizes.max() >= 2 * floor:
        sizes = np.select([sizes < floor, sizes >= 2 * floor], [2 * sizes, -(-sizes // 2)], sizes)
    return sizes


def check_rows(
    n_users: int, target: Target, sample_weight: Any, groups: Any
) -> tuple[Rows, np.ndarray]:
    """Check the per-user arguments of `fit`. Return the rows that weigh anything, and where."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_users, weights)
    require_one_each("y", target.codes, n_users)
    require_one_each("sample_weight", weights, n_users)
    if not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must be finite, not negative, and not all zero.")
    kept = np.flatnonzero(weights)
    return Rows(target.codes, weights, author_codes(groups, n_users)).take(kept), kept


def require_one_each(name: str, values: np.ndarray, n_users: int) -> None:
    if values.shape != (n_users,):
        raise ValueError(f"There are {n_users} users, but {name} has shape {values.shape}.")


def author_codes(groups: Any, n_users: int) -> np.ndarray:
    """Number the distinct values of `groups`; without any, each row is its own author."""
    if groups is None:
        return np.arange(n_users)
    require_one_each("groups", np.asarray(groups), n_users)
    return np.unique(np.asarray(groups).astype(str), return_inverse=True)[1]


def weights_by_code(class_weight: Any, classes: np.ndarray) -> Any:
    """Key a `class_weight` dict by position in `classes`; pass other values through."""
    if not isinstance(class_weight, dict):
        return class_weight
    codes = {label: code for code, label in enumerate(classes.tolist())}
    _check_weight_values(class_weight)
    # As in scikit-learn, a fold may lack a weighted class if it has a weight for all the others.
    if (unknown := class_weight.keys() - codes) and codes.keys() - class_weight.keys():
        raise ValueError(f"class_weight names {sorted(unknown)}, but the labels are {list(codes)}.")
    return {codes[label]: weight for label, weight in class_weight.items() if label in codes}


def weights_by_pole(class_weight: Any, trait: int, target: Target) -> Any:
    """Key a `class_weight` dict of letters by one trait's poles; pass other values through."""
    if not isinstance(class_weight, dict):
        return class_weight
    if target.guessed:
        raise ValueError(f"class_weight names letters, but y holds integers. {TYPES_HINT}")
    _check_weight_values(class_weight)
    by_letter = {str(key).upper(): weight for key, weight in class_weight.items()}
    if unknown := by_letter.keys() - set("".join(TRAITS)):
        raise ValueError(
            f"class_weight's keys must be trait letters, as in {{'E': 3}}; got {sorted(unknown)}."
        )
    first, second = TRAITS[trait][0], TRAITS[trait][1]
    return {1: by_letter.get(first, 1.0), 0: by_letter.get(second, 1.0)}


def _check_weight_values(class_weight: dict[Any, Any]) -> None:
    for label, weight in class_weight.items():
        POSITIVE.check(f"class_weight[{label!r}]", weight)
