"""The training rows' labels, weights and authors, and splits that respect them."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from mbtikit._core.ragged import bytes_of, factorize, owners_of
from mbtikit._core.rules import POSITIVE, instance_of, one_of
from mbtikit._core.target import Target
from mbtikit._core.users import Users, count_rows, take_rows

type ClassWeight = Annotated[
    Literal["auto", "balanced"] | Mapping[Any, float] | list[Mapping[Any, float]] | None,
    one_of("auto", "balanced", None) | instance_of("a dict, or a list of them", Mapping, list),
]
#: The same for one trait; a dict is keyed by position among the trait's answers.
type TraitWeight = Literal["auto", "balanced"] | dict[int, float] | None

# Log-odds too small to show, which still break a tie in favour of the commoner answer.
_TIE_BREAK = 1e-8
_RAREST_SHARE = 1e-9


@dataclass(frozen=True)
class Rows:
    """Integer labels with a positive weight and an integer author group each.

    Splits are stratified by `labels`, and leave every label in training. If `traits` is given,
    they need only leave every value in each of its columns.
    """

    labels: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    traits: np.ndarray | None = None
    #: Whether the caller named the authors.
    is_grouped: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_authors(self) -> int:
        return len(np.unique(self.groups))

    def take(self, rows: np.ndarray) -> Rows:
        traits = None if self.traits is None else self.traits[rows]
        return Rows(
            self.labels[rows], self.weights[rows], self.groups[rows], traits, self.is_grouped
        )

    def relabel(self, labels: np.ndarray) -> Rows:
        return replace(self, labels=labels, traits=None)

    def class_weights(
        self, class_weight: TraitWeight, totals: np.ndarray | None = None
    ) -> np.ndarray:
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

    def equalized[Input](self, features: Input, rng: np.random.Generator) -> tuple[Input, Rows]:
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
        return take_rows(features, drawn), self.take(drawn)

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

    def hold_out(
        self, fraction: float, rng: np.random.Generator, barred: np.ndarray | slice = slice(0)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return stratified (train, validation) rows. Authors of `barred` rows stay in training."""
        free = np.flatnonzero(~np.isin(self.groups, self.groups[barred]))
        rank, held = self.take(free).spread(rng), np.zeros(len(self), bool)
        fraction = fraction * (len(self) / max(len(free), 1))
        held[free] = np.floor((rank + 1) * fraction) > np.floor(rank * fraction)
        return self._split(held)

    def checked_splits(self, cv: BaseCrossValidator) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return a scikit-learn splitter's splits, provided that none divides an author.

        Without any given groups, a copy of a tested user is just left out of training.
        """
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The (groups parameter|least populated class)")
            found = list(cv.split(self.labels, self.labels, self.groups))
        everyone = np.arange(len(self))
        splits = [(everyone[train], everyone[test]) for train, test in found]
        clean = [
            (train[~np.isin(self.groups[train], self.groups[test])], test) for train, test in splits
        ]
        if self.is_grouped and any(
            len(a[0]) < len(b[0]) for a, b in zip(clean, splits, strict=True)
        ):
            raise ValueError(
                f"cv={cv!r} puts one author on both sides of a split. Use an integer or "
                "StratifiedGroupKFold."
            )
        return clean

    def _split(self, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Hold out `held`, but for the authors without whom training would lack a label."""
        for labels in [self.labels] if self.traits is None else self.traits.T:
            held = held & ~np.isin(self.groups, self.groups[~np.isin(labels, labels[~held])])
        return np.flatnonzero(~held), np.flatnonzero(held)


def _within_octave(sizes: np.ndarray, floor: float) -> np.ndarray:
    while sizes.min() < floor or sizes.max() >= 2 * floor:
        sizes = np.select([sizes < floor, sizes >= 2 * floor], [2 * sizes, -(-sizes // 2)], sizes)
    return sizes


def training_set[Input](
    X: Input, target: Target, sample_weight: ArrayLike | None, groups: ArrayLike | None
) -> tuple[Input, Target, Rows]:
    """Check the arguments of `fit`, and return them for the rows that weigh anything.

    X is checked users, of whom identical ones become one author, or a matrix.
    """
    n_users = count_rows(X)
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_users, weights)
    require_one_each("y", target.codes, n_users)
    require_one_each("sample_weight", weights, n_users)
    if not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must be finite, not negative, and not all zero.")
    authors = author_codes(groups, n_users)
    if len(kept := np.flatnonzero(weights)) < n_users:
        X, target = take_rows(X, kept), target.take(kept)
        weights, authors = weights[kept], authors[kept]
    if isinstance(X, Users):
        authors = merge_copies(X, authors)
    traits = target.matrix if target.has_traits else None
    return X, target, Rows(target.strata(), weights, authors, traits, groups is not None)


def require_one_each(name: str, values: np.ndarray, n_users: int) -> None:
    if values.shape != (n_users,):
        raise ValueError(f"There are {n_users} users, but {name} has shape {values.shape}.")


def author_codes(groups: ArrayLike | None, n_users: int) -> np.ndarray:
    """Number each author by their first row; without `groups`, each row is its own author."""
    if groups is None:
        return np.arange(n_users)
    require_one_each("groups", np.asarray(groups), n_users)
    _, first, codes = np.unique(np.asarray(groups).astype(str), True, True)
    return first[codes]


def merge_copies(users: Users, authors: np.ndarray) -> np.ndarray:
    """Give authors who wrote just the same posts, in any order, the first one's number."""
    author_of_post = authors[owners_of(np.diff(users.offsets))]
    # Only authors whose posts have the same sizes can be copies, so few texts are compared.
    sizes = np.diff(bytes_of(users.posts)[1])
    alike = _first_alike(sizes, author_of_post, authors.max() + 1)
    suspects = np.flatnonzero((np.bincount(alike)[alike] > 1)[author_of_post])
    texts = factorize(users.posts.take(suspects))[0]
    return _first_alike(texts, author_of_post[suspects], len(alike))[authors]


def _first_alike(items: np.ndarray, owners: np.ndarray, n_owners: int) -> np.ndarray:
    """Return, for each owner, the first one with the same items; those with none stay apart."""
    distinct, items = np.unique(items, return_inverse=True)
    marks = np.random.default_rng(0).integers(2**64, size=len(distinct) + n_owners, dtype=np.uint64)
    sums = marks[len(distinct) :] * (np.bincount(owners, minlength=n_owners) == 0)
    np.add.at(sums, owners, marks[items])
    _, first, same = np.unique(sums, return_index=True, return_inverse=True)
    return first[same]


def weights_by_trait(class_weight: ClassWeight, target: Target) -> list[TraitWeight]:
    """Key a dict of answers, or a list with a dict for each trait, by the answers' positions."""
    if not isinstance(class_weight, Mapping | list):
        return [class_weight] * len(target.names)
    target.require_known_answers()
    if isinstance(class_weight, Mapping):
        weights = _checked(class_weight, target, target.answers)
        return [_by_position(weights, answers) for answers in target.answers]
    if len(class_weight) != len(target.names) or not all(
        isinstance(w, Mapping) for w in class_weight
    ):
        raise ValueError(
            f"class_weight, as a list, needs a dict for each of {target.names}; got {class_weight}."
        )
    return [
        _by_position(_checked(weights, target, [answers]), answers)
        for weights, answers in zip(class_weight, target.answers, strict=True)
    ]


def base_log_odds(class_weight: ClassWeight, target: Target, weights: np.ndarray) -> np.ndarray:
    """Return the log-odds of each of ``target.columns()`` before any text is read."""
    by_output = []
    by_trait = zip(weights_by_trait(class_weight, target), target.answers, strict=True)
    for (given, answers), codes in zip(by_trait, target.matrix.T, strict=True):
        shares = np.bincount(codes, weights, len(answers)) / weights.sum()
        logs = np.log(np.maximum(shares, _RAREST_SHARE))
        if isinstance(given, str):  # "auto" and "balanced" treat the classes as equally likely
            logs *= _TIE_BREAK
        elif given:
            logs += np.log([given[position] for position in range(len(answers))])
        by_output.append(np.diff(logs) if len(answers) == 2 else logs)
    return np.concatenate(by_output)


def _checked(
    weights: Mapping[Any, float], target: Target, answers: list[np.ndarray]
) -> Mapping[Hashable, float]:
    for label, weight in weights.items():
        POSITIVE.check(f"class_weight[{label!r}]", weight)
    if target.kind == "types":
        weights = {str(letter).upper(): weight for letter, weight in weights.items()}
    known = dict.fromkeys(answer for each in answers for answer in each.tolist())
    # As in scikit-learn, a fold may lack a weighted class if it has a weight for all the others.
    lacks_class = target.kind == "labels" and known.keys() <= weights.keys()
    if (unknown := [label for label in weights if label not in known]) and not lacks_class:
        kind = "trait letters" if target.kind == "types" else "labels"
        raise ValueError(f"class_weight names {unknown}, but the {kind} are {list(known)}.")
    return weights


def _by_position(weights: Mapping[Hashable, float], answers: np.ndarray) -> dict[int, float]:
    return {position: weights.get(answer, 1.0) for position, answer in enumerate(answers.tolist())}
