from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from joblib.parallel import LokyBackend, get_active_backend
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction import text
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from mbtikit._core import rules
from mbtikit._core.classifier import TraitClassifier
from mbtikit._core.estimator import fit_method, public
from mbtikit._core.rows import Rows, check_rows
from mbtikit._core.target import TRAITS, Target, types_hint
from mbtikit._core.users import user_chunks
from mbtikit.classical._base import ClassicalClassifier
from mbtikit.meta._member_fitting import CLASSIFIER, fit_member, for_trait
from mbtikit.meta._member_input import masks_itself, text_for
from mbtikit.meta._member_scores import MarginReader
from mbtikit.meta._text_or_numbers import count_rows, is_numeric, take_rows
from mbtikit.text._base import MasksText

_TEXT_STEPS = (
    text.CountVectorizer,
    text.HashingVectorizer,
    text.TfidfTransformer,
    text.TfidfVectorizer,
)
# With fewer stored features than this, four heads are fitted sooner than a worker starts.
_VALUES_WORTH_A_PROCESS = 10_000_000


@public
class MultiTraitWrapper(MetaEstimatorMixin, TraitClassifier):
    """Predict a type with four binary clones of a classifier, one for each trait.

    X is users' text, or a numeric or sparse matrix. The label-free features of an mbtikit
    estimator, or of the text transformers (ours or scikit-learn's) that start a Pipeline, are
    extracted once for all four traits.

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
        Number of traits to fit at once. mbtikit's classical models ignore it on data so small
        that starting processes would cost more than it saves.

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

    _masks_its_input = True
    _rules = {
        "estimator": CLASSIFIER,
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
        self._reads_text = masks_itself(self.estimator) or not is_numeric(X)
        X = self._prepare(X)
        target = Target.read(y, self.types, guess=True)
        if target.class_types is None:
            hint = types_hint(target.classes)
            raise ValueError(f"y must hold MBTI types; got {target.classes[:4].tolist()}.{hint}")
        n_users = count_rows(X)
        rows, kept = check_rows(n_users, target, sample_weight, groups)
        if len(kept) < n_users:
            X, target = take_rows(X, kept), target.take(kept)
        self._choose_heads(target)
        constant = self._constant_poles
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
        self._store_classes(target)
        return self

    def _fit_members(
        self, X: Any, members: list[tuple[Any, Rows]], given: dict[str, bool]
    ) -> list[Any]:
        if isinstance(self.estimator, ClassicalClassifier):
            self.estimator._check_params()
            extractor, features = self.estimator._extract(X)
            is_quick = features.size < _VALUES_WORTH_A_PROCESS
            heads = Parallel(n_jobs=1 if is_quick and _starts_processes() else self.n_jobs)(
                delayed(_fit_head)(member, features, rows) for member, rows in members
            )
            for head in heads:
                head.features_ = extractor
            return heads
        shared = _label_free_steps(self.estimator)
        for _, step in shared:
            X = step.fit_transform(X)
        rests = Parallel(n_jobs=self.n_jobs)(
            delayed(fit_member)(member[len(shared) :] if shared else member, X, rows, **given)
            for member, rows in members
        )
        return [rest.set_params(steps=shared + rest.steps) for rest in rests] if shared else rests

    def _prepare(self, X: Any) -> Any:
        if not self._reads_text:
            if not is_numeric(X):
                raise ValueError("This wrapper was fitted on a numeric matrix, but X is not one.")
            return X
        return text_for(self.estimator, X, self.mask)

    def _trait_margins(self, X: Any) -> np.ndarray:
        return np.vstack(list(map(self._read_members, user_chunks(X) if self._reads_text else [X])))

    def _read_members(self, X: Any) -> np.ndarray:
        X = self._prepare(X)
        reader = MarginReader(X)
        n_users = count_rows(X)
        margins = np.zeros((n_users, len(TRAITS)))
        for trait, member in enumerate(self.estimators_):
            if trait not in self._constant_poles:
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


def _starts_processes() -> bool:
    return isinstance(get_active_backend()[0], LokyBackend)


def _fit_head(member: ClassicalClassifier, features: Any, rows: Rows) -> ClassicalClassifier:
    member._fit_on_features(features, Target(np.arange(2), rows.labels, None), rows)
    return member


def _is_label_free(step: Any) -> bool:
    if type(step) is FeatureUnion:
        return all(_is_label_free(branch) for _, branch in step.transformer_list)
    # Exact types, because a subclass might use the labels.
    return isinstance(step, MasksText) or type(step) in _TEXT_STEPS


def _label_free_steps(estimator: Any) -> list[tuple[str, Any]]:
    """Return clones of the steps that start a Pipeline and never look at labels."""
    steps = []
    for name, step in estimator.steps[:-1] if isinstance(estimator, Pipeline) else []:
        if not _is_label_free(step):
            break
        steps.append((name, clone(step)))
    return steps
