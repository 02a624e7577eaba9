from dataclasses import field, replace
from typing import Annotated, Any, Self

import numpy as np
from joblib.parallel import LokyBackend, get_active_backend
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction import text
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.calibration import Assessment
from mbtikit._core.classifier import TraitClassifierMixin, warned_outputs
from mbtikit._core.estimator import Estimator, fit_method, public
from mbtikit._core.mbti import Types, types_hint
from mbtikit._core.rows import Rows, base_log_odds, merge_copies, training_set
from mbtikit._core.rules import (
    NJobs,
)
from mbtikit._core.sklearn_bases import MetaEstimatorMixin
from mbtikit._core.target import Target
from mbtikit._core.users import Users, UsersLike, count_rows, is_numeric, user_chunks
from mbtikit.meta._member_fitting import CLASSIFIER, fit_member, for_trait
from mbtikit.meta._member_input import (
    MemberMask,
    in_form_for,
    is_frame_for,
    masks_itself,
    posts_in,
    read_for,
    require_text_to_mask,
    text_for,
)
from mbtikit.meta._member_scores import MemberReader
from mbtikit.meta._nesting import parts_of
from mbtikit.text._base import FeatureExtractor
from mbtikit.text._masking import read_users
from mbtikit.text._scripts import is_legible, readable, scripts_in
from mbtikit.text._type_masker import TypeMasker

_TEXT_STEPS = (
    text.CountVectorizer,
    text.HashingVectorizer,
    text.TfidfTransformer,
    text.TfidfVectorizer,
)
# With fewer stored features than this, four heads are fitted sooner than a worker starts.
_VALUES_WORTH_A_PROCESS = 10_000_000
# From a larger share of empty rows, the members learn for themselves what such a row means.
_MOST_EMPTY_ROWS = 0.05


@public
class MultiTraitWrapper(MetaEstimatorMixin, TraitClassifierMixin, Estimator):
    """Predict a type, or a table of two-class traits, with a clone of a classifier for each trait.

    X is users' text, a numeric or sparse matrix, or a frame for a `ColumnTransformer`, whose text
    is masked. The label-free features of an mbtikit estimator, or of the text transformers (ours
    or scikit-learn's) that start a Pipeline, are extracted once for all traits.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier, such as a Pipeline or a search. Each clone is fitted on 1
        for E, S, T or J, or for the second of a column's sorted classes, and 0 for the other.
        Its `class_weight` may be a dict of letters or classes.
    mask : {"auto", "types", "jargon"}, list of str or None, default="auto"
        What the wrapper removes from text; see `TypeMasker`. "auto" means "types", unless
        `estimator` starts with an mbtikit estimator, which follows its own `mask`. Any other
        estimator receives one string for each user, with the posts sorted and ``|||`` between
        them. A numeric matrix cannot be masked, and takes only "auto" or None.
    types : sequence of str, default=None
        For integer labels, the type that each integer stands for. Without it, exactly 0..15
        are fitted as `TYPES`, but no method names a letter.
    n_jobs : int, default=None
        Number of traits to fit at once. mbtikit's classical models ignore it on data so small
        that starting processes would cost more than it saves.

    Attributes
    ----------
    classes_, target_
        As in `MBTIClassifier`.
    estimators_ : list of classifiers
        The fitted clones, in the order of the traits. A trait with one answer in training has a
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

    estimator: Annotated[BaseEstimator, CLASSIFIER] = field(kw_only=False)
    mask: MemberMask = "auto"
    types: Types = None
    n_jobs: NJobs = None
    guesses_types = True

    @fit_method
    def fit(
        self,
        X: UsersLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit a clone for each trait.

        Rows with the same value in `groups`, and identical users, stay together in the clones'
        own splits.
        """
        is_frame = is_frame_for(self.estimator, X)
        self.reads_text_ = not is_frame and (masks_itself(self.estimator) or not is_numeric(X))
        if self.reads_text_:
            X = read_users(X, None)
        elif not is_frame:
            require_text_to_mask(self.mask)
        X, target, rows = training_set(X, self._read_target(y), sample_weight, groups)
        if is_frame:
            rows = replace(rows, groups=merge_copies(posts_in(X), rows.groups))
        self._keep_target(target)
        self.scripts_: list[str] | None = None
        self.prior_: np.ndarray | None = None  # the base rate, for users without text
        if is_frame:
            X = text_for(self.estimator, X, self.mask)
        elif self.reads_text_:
            users = self.readable(X)
            X = in_form_for(self.estimator, users)
            # Our own members see to users without text themselves.
            if not hasattr(self.estimator, "assess"):
                self.scripts_, self.prior_ = scripts_in(users), self._base_rate(target, rows)
        elif sparse.issparse(X) and np.mean(_is_empty(X)) < _MOST_EMPTY_ROWS:
            self.prior_ = self._base_rate(target, rows)
        constant = target.constant_answers()
        members = {
            trait: (for_trait(self.estimator, trait, target), rows.relabel(codes))
            for trait, codes in enumerate(target.matrix.T)
            if trait not in constant
        }
        fitted = self._fit_members(X, list(members.values()), sample_weight is not None)
        by_trait = dict(zip(members, fitted, strict=True))
        by_trait |= {trait: DummyClassifier().fit([[0]], [at]) for trait, at in constant.items()}
        self.estimators_ = [by_trait[trait] for trait in sorted(by_trait)]
        return self

    def _read_target(self, y: ArrayLike) -> Target:
        target = Target.read(y, self.types, guess=True)
        if not target.has_traits:
            raise ValueError(
                f"y must hold MBTI types, or a two-class column for each trait; got "
                f"{target.classes[:4].tolist()}.{types_hint(target.classes)}"
            )
        return target

    def _base_rate(self, target: Target, rows: Rows) -> np.ndarray:
        weights = [getattr(part, "class_weight", None) for part in parts_of(self.estimator)]
        is_even = any(weight in ("auto", "balanced") for weight in weights)
        return base_log_odds("balanced" if is_even else None, target, rows.weights)

    def _fit_members(
        self, X: UsersLike, members: list[tuple[BaseEstimator, Rows]], weighted: bool
    ) -> list[BaseEstimator]:
        if not members:
            return []
        if hasattr(self.estimator, "training_features"):
            features = self.estimator.training_features(X, members[0][1].groups)
            is_quick = features.matrix.size < _VALUES_WORTH_A_PROCESS
            fitted = Parallel(n_jobs=1 if is_quick and _starts_processes() else self.n_jobs)(
                delayed(member.fit)(features, rows.labels, rows.weights, rows.groups)
                for member, rows in members
            )
            # Another process returns its own copy.
            for member in fitted:
                member.features_ = features.extractor
            return fitted
        shared = _label_free_steps(self.estimator)
        for _, step in shared:
            X = step.fit_transform(X)
        rests = Parallel(n_jobs=self.n_jobs)(
            delayed(fit_member)(
                member[len(shared) :] if shared else member, X, rows, weighted=weighted
            )
            for member, rows in members
        )
        return [rest.set_params(steps=shared + rest.steps) for rest in rests] if shared else rests

    def readable(self, X: UsersLike) -> Users:
        """Return the text that the members receive."""
        fitted = self._as_fitted()
        users = read_for(fitted.estimator, X, fitted.mask)
        return readable(users, self.scripts_)

    def assess(self, X: UsersLike) -> Assessment:
        """Return each trait's log-odds or decision score, and the evidence behind them."""
        check_is_fitted(self)
        if self.reads_text_:
            parts = map(self._assess_text, user_chunks(X))
            return Assessment(*map(np.concatenate, zip(*parts, strict=True)))
        fitted = self._as_fitted()
        if is_frame_for(fitted.estimator, X):
            X = text_for(fitted.estimator, X, fitted.mask)
        elif not is_numeric(X):
            raise ValueError(
                "This wrapper was fitted on a numeric matrix or a frame, but X is neither."
            )
        return self._ask_members(X, _is_empty(X))

    def _assess_text(self, users: Users) -> Assessment:
        users = self.readable(users)
        X = in_form_for(self._as_fitted().estimator, users)
        return self._ask_members(X, ~is_legible(users, self.scripts_))

    def _ask_members(self, X: UsersLike, is_blank: np.ndarray) -> Assessment:
        reader, constant = MemberReader(X), self.target_.constant_answers()
        outputs, gains = np.zeros((2, count_rows(X), len(self.estimators_)))
        evidence = np.ones(len(outputs))
        for trait, member in enumerate(self.estimators_):
            if trait not in constant:
                outputs[:, [trait]], evidence, gains[:, [trait]] = reader.assess(member)
        if self.prior_ is not None:
            outputs[is_blank], evidence[is_blank], gains[is_blank] = self.prior_, 0, 0
        return Assessment(outputs, evidence, gains)

    def _has_probabilities(self) -> bool:
        members = getattr(self, "estimators_", [self.estimator])
        return all(hasattr(member, "predict_proba") for member in members)

    def decision_function(self, X: UsersLike) -> np.ndarray:
        """Return the log-probability of each of `classes_`, or log-odds if there are two.

        For a table, return each trait's log-odds. Members without probabilities give their
        decision scores in place of log-odds.
        """
        outputs = warned_outputs(self.assess(X))
        if self.target_.kind == "table":
            return self._decisive(outputs)
        scores = log_softmax(self._class_scores(outputs), axis=1)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags


def _is_empty(X: Any) -> np.ndarray:
    """Mark a sparse matrix's empty rows, which a vectorizer gives for text that it cannot read."""
    return np.diff(X.tocsr().indptr) == 0 if sparse.issparse(X) else np.zeros(count_rows(X), bool)


def _starts_processes() -> bool:
    return isinstance(get_active_backend()[0], LokyBackend)


def _is_label_free(step: BaseEstimator) -> bool:
    if type(step) is FeatureUnion:
        return all(_is_label_free(branch) for _, branch in step.transformer_list)
    # Exact types, because a subclass might use the labels.
    return isinstance(step, FeatureExtractor | TypeMasker) or type(step) in _TEXT_STEPS


def _label_free_steps(estimator: BaseEstimator) -> list[tuple[str, BaseEstimator]]:
    """Return clones of the steps that start a Pipeline and never look at labels."""
    steps = []
    for name, step in estimator.steps[:-1] if isinstance(estimator, Pipeline) else []:
        if not _is_label_free(step):
            break
        steps.append((name, clone(step)))
    return steps
