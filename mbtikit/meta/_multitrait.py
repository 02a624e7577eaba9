from dataclasses import field
from itertools import takewhile
from typing import Annotated, Any, Self

import numpy as np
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
from mbtikit._core.rows import Rows, base_log_odds
from mbtikit._core.rules import NJobs
from mbtikit._core.sklearn_bases import MetaEstimatorMixin
from mbtikit._core.target import Target
from mbtikit._core.users import Users, UsersLike, check_users, count_rows, user_chunks
from mbtikit.meta._member_fitting import CLASSIFIER, fit_member, for_trait
from mbtikit.meta._member_input import (
    MemberMask,
    in_form_for,
    kind_of,
    masked_users,
    text_for,
    training_input,
)
from mbtikit.meta._member_scores import MemberReader
from mbtikit.meta._nesting import parts_of
from mbtikit.text._base import FeatureExtractor
from mbtikit.text._scripts import is_legible, readable, scripts_in
from mbtikit.text._type_masker import TypeMasker

_TEXT_STEPS = (
    text.CountVectorizer,
    text.HashingVectorizer,
    text.TfidfTransformer,
    text.TfidfVectorizer,
)
# A sparse matrix's empty rows get the base rate, unless this share of the training rows were
# empty: then the members have seen enough of them to learn what one means.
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
        Number of traits to fit at once.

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
        estimator, target = self.estimator, self._read_target(y)
        X, target, rows = training_input([estimator], X, target, self.mask, sample_weight, groups)
        self._keep_target(target)
        self.reads_text_ = isinstance(X, Users)
        X = text_for(estimator, X, self.mask)

        # Another library's model cannot tell when it has nothing to go by, so we note the scripts
        # that it learns, and the base rate (`prior_`) to give to users without text in those.
        is_foreign_text = self.reads_text_ and not hasattr(estimator, "assess")
        is_seldom_empty = sparse.issparse(X) and np.mean(_is_empty(X)) < _MOST_EMPTY_ROWS
        self.scripts_ = scripts_in(check_users(X)) if is_foreign_text else None
        self.prior_ = self._base_rate(target, rows) if is_foreign_text or is_seldom_empty else None

        constant = target.constant_answers()
        members = {trait: DummyClassifier().fit([[0]], [at]) for trait, at in constant.items()}
        if traits := [trait for trait in range(len(target.names)) if trait not in constant]:
            clones = [for_trait(estimator, trait, target) for trait in traits]
            labelled = [rows.relabel(codes) for codes in target.matrix.T[traits]]
            fitted = self._fit_members(clones, X, labelled, weighted=sample_weight is not None)
            members.update(zip(traits, fitted, strict=True))
        self.estimators_ = [members[trait] for trait in sorted(members)]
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
        self, members: list[BaseEstimator], X: UsersLike, labelled: list[Rows], *, weighted: bool
    ) -> list[BaseEstimator]:
        """Fit each member on its rows. What needs no labels is fitted once, and shared."""
        jobs, parallel = zip(members, labelled, strict=True), Parallel(n_jobs=self.n_jobs)
        if hasattr(self.estimator, "training_features"):
            features = self.estimator.training_features(X, labelled[0].groups)
            fitted = parallel(
                delayed(member.fit)(features, rows.labels, rows.weights, rows.groups)
                for member, rows in jobs
            )
            # Another process returns its own copy.
            for member in fitted:
                member.features_ = features.extractor
            return fitted
        shared = _label_free_steps(self.estimator)
        for _, step in shared:
            X = step.fit_transform(X)
        rests = parallel(
            delayed(fit_member)(
                member[len(shared) :] if shared else member, X, rows.labels, rows, weighted=weighted
            )
            for member, rows in jobs
        )
        return [rest.set_params(steps=shared + rest.steps) for rest in rests] if shared else rests

    def readable(self, X: UsersLike) -> Users:
        """Return the text that the members receive."""
        fitted = self._as_fitted()
        return readable(masked_users(fitted.estimator, X, fitted.mask), self.scripts_)

    def assess(self, X: UsersLike) -> Assessment:
        """Return each trait's log-odds or decision score, and the evidence behind them."""
        check_is_fitted(self)
        fitted = self._as_fitted()
        if self.reads_text_:
            parts = []
            for users in map(self.readable, user_chunks(X)):
                is_blank = ~is_legible(users, self.scripts_)
                parts.append(self._ask_members(in_form_for(fitted.estimator, users), is_blank))
            return Assessment(*map(np.concatenate, zip(*parts, strict=True)))
        if kind_of(X, fitted.estimator) == "text":
            raise ValueError(
                "This wrapper was fitted on a numeric matrix or a frame, but X is neither."
            )
        return self._ask_members(text_for(fitted.estimator, X, fitted.mask), _is_empty(X))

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


def _is_label_free(step: BaseEstimator) -> bool:
    if type(step) is FeatureUnion:
        return all(_is_label_free(branch) for _, branch in step.transformer_list)
    # Exact types, because a subclass might use the labels.
    return isinstance(step, FeatureExtractor | TypeMasker) or type(step) in _TEXT_STEPS


def _label_free_steps(estimator: BaseEstimator) -> list[tuple[str, BaseEstimator]]:
    """Return clones of the steps that start a Pipeline and never look at labels."""
    steps = estimator.steps[:-1] if isinstance(estimator, Pipeline) else []
    leading = takewhile(lambda named: _is_label_free(named[1]), steps)
    return [(name, clone(step)) for name, step in leading]
