from __future__ import annotations

from collections.abc import Sequence
from numbers import Number
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from mbtikit import _params as rules
from mbtikit._base import fit_method, public
from mbtikit._classifier import CERTAIN, TraitClassifier
from mbtikit._labels import TRAITS, Target, types_hint
from mbtikit._margins import MarginReader
from mbtikit._members import fit_member, for_trait, masks_itself, reads_in_order
from mbtikit._training_set import Rows, check_rows
from mbtikit._users import Users
from mbtikit.classical._base import ClassicalClassifier
from mbtikit.text._masking import read_users, sorted_blind
from mbtikit.text._transformer import MasksText

_CLASSIFIER = rules.Rule(
    "a scikit-learn classifier",
    lambda value: (
        not isinstance(value, type)
        and hasattr(value, "__sklearn_tags__")
        and hasattr(value, "predict")
        and get_tags(value).estimator_type in ("classifier", None)
    ),
)


@public
class MultiTraitWrapper(MetaEstimatorMixin, TraitClassifier):
    """Predict a type with four binary clones of a classifier, one for each trait.

    X is users' text, or a numeric or sparse matrix. The label-free features of an mbtikit
    estimator, or of the mbtikit transformers that start a Pipeline, are extracted once for all
    four traits.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier, such as a Pipeline or a search. Each clone is fitted on 1
        for E, S, T or J and 0 for the other letter. Its `class_weight` may be a dict of letters.
    mask : {"auto", "types", "jargon"} or None, default="auto"
        What the wrapper removes from text; see `TypeMasker`. "auto" means "types", unless
        `estimator` starts with an mbtikit estimator, which follows its own `mask`. Any other
        estimator receives one string for each user, with the posts sorted and ``|||`` between
        them.
    types : sequence of str, default=None
        For integer labels, the type that each integer stands for.
    n_jobs : int, default=None
        Number of traits to fit at once.

    Attributes
    ----------
    classes_ : ndarray
        The labels seen in `fit`.
    estimators_ : list of 4 classifiers
        The fitted clones, in the order of `TRAITS`. A trait with one letter in training has a
        `DummyClassifier`.

    Examples
    --------
    >>> from mbtikit import MultiTraitWrapper, TfidfSVMClassifier
    >>> from mbtikit.datasets import make_users
    >>> X, y = make_users(random_state=0)
    >>> model = MultiTraitWrapper(TfidfSVMClassifier()).fit(X, y)
    >>> model.predict_traits([["quiet library", "abstract theory", "logic proof", "maybe wander"]])
    array([['I', 'N', 'T', 'P']], dtype='<U1')
    """

    _rules = {
        "estimator": _CLASSIFIER,
        "mask": rules.one_of("auto") | rules.MASK,
        "n_jobs": rules.N_JOBS,
    }

    def __init__(
        self,
        estimator: Any,
        *,
        mask: str | None = "auto",
        types: Sequence[str] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.mask = mask
        self.types = types
        self.n_jobs = n_jobs

    @fit_method
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit a clone for each trait.

        Rows with the same value in `groups` stay together in the clones' own splits.
        """
        self._reads_text = masks_itself(self.estimator) or not _is_numeric(X)
        X = self._prepare(X)
        target = Target.read(y, self.types, guess=True)
        if target.class_types is None:
            hint = types_hint(target.classes)
            raise ValueError(f"y must hold MBTI types; got {target.classes[:4].tolist()}.{hint}")
        n_users = X.shape[0] if hasattr(X, "shape") else len(X)
        rows, kept = check_rows(n_users, target, sample_weight, groups)
        if len(kept) < n_users:
            X, target = _take(X, kept), target.take(kept)
        constant = target.constant_poles()
        members = {
            trait: (for_trait(self.estimator, trait, target), rows.relabel(poles))
            for trait, poles in enumerate(target.poles().T)
            if trait not in constant
        }
        given = {"weighted": sample_weight is not None, "grouped": groups is not None}
        fitted = dict(
            zip(members, self._fit_members(X, list(members.values()), given), strict=True)
        )
        for trait, pole in constant.items():
            fitted[trait] = DummyClassifier().fit([[0]], [pole])
        self.estimators_ = [fitted[trait] for trait in range(len(TRAITS))]
        self._constant_poles = constant
        self._store_classes(target)
        return self

    def _fit_members(
        self, X: Any, members: list[tuple[Any, Rows]], given: dict[str, bool]
    ) -> list[Any]:
        parallel = Parallel(n_jobs=self.n_jobs)
        if isinstance(self.estimator, ClassicalClassifier):
            self.estimator._check_params()
            extractor, features = self.estimator._extract(X)
            heads = parallel(delayed(_fit_head)(member, features, rows) for member, rows in members)
            for head in heads:
                head.features_ = extractor
            return heads
        shared = _label_free_steps(self.estimator)
        for _, step in shared:
            X = step.fit_transform(X)
        rests = parallel(
            delayed(fit_member)(member[len(shared) :] if shared else member, X, rows, **given)
            for member, rows in members
        )
        return [rest.set_params(steps=shared + rest.steps) for rest in rests] if shared else rests

    def _prepare(self, X: Any) -> Any:
        if not self._reads_text:
            if not _is_numeric(X):
                raise ValueError("This wrapper was fitted on a numeric matrix, but X is not one.")
            return X
        automatic = None if masks_itself(self.estimator) else "types"
        users = read_users(X, automatic if self.mask == "auto" else self.mask)
        if isinstance(self.estimator, MasksText):
            return users
        # Sorted, so that not even n-grams across posts depend on the order of the posts.
        return (users if reads_in_order(self.estimator) else sorted_blind(users)).as_strings()

    def _trait_margins(self, X: Any) -> np.ndarray:
        X = self._prepare(X)
        reader = MarginReader(X)
        n_users = X.shape[0] if hasattr(X, "shape") else len(X)
        margins = np.empty((n_users, len(TRAITS)))
        for trait, member in enumerate(self.estimators_):
            if trait in self._constant_poles:
                margins[:, trait] = CERTAIN if self._constant_poles[trait] else -CERTAIN
            else:
                margins[:, trait] = reader.margins(member)
        return margins

    def _has_probabilities(self) -> bool:
        members = getattr(self, "estimators_", [self.estimator])
        return all(hasattr(member, "predict_proba") for member in members)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return a score for each label in `classes_`, or one column if there are two labels."""
        check_is_fitted(self)
        scores = self._class_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags


def _fit_head(member: ClassicalClassifier, features: Any, rows: Rows) -> ClassicalClassifier:
    member._fit_on_features(features, Target(np.arange(2), rows.labels, None), rows)
    return member


def _label_free_steps(estimator: Any) -> list[tuple[str, Any]]:
    """Return clones of the mbtikit transformers that start a Pipeline."""
    steps = []
    for name, step in estimator.steps[:-1] if isinstance(estimator, Pipeline) else []:
        if not isinstance(step, MasksText):
            break
        steps.append((name, clone(step)))
    return steps


def _take(X: Any, rows: np.ndarray) -> Any:
    if isinstance(X, Users):
        return X.take(rows)
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.tocsr()[rows] if sparse.issparse(X) else getattr(X, "iloc", X)[rows]


def _is_numeric(X: Any) -> bool:
    """Say whether X is a 2-D table of numbers, which holds no text to mask."""
    if sparse.issparse(X):
        return True
    if isinstance(X, list | tuple):
        return bool(X) and all(_is_numeric_row(row) for row in X)
    if len(getattr(X, "shape", ())) != 2:
        return False
    values = np.asarray(X)
    return values.dtype.kind in "biuf" or _is_numeric(list(values))


def _is_numeric_row(row: Any) -> bool:
    return (
        isinstance(row, list | tuple | np.ndarray)
        and len(row) > 0
        and all(isinstance(value, Number | np.bool_) for value in row)
    )
