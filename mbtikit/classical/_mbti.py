from collections.abc import Sequence
from copy import deepcopy
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mbtikit._core import rules
from mbtikit._core.calibration import Scores
from mbtikit._core.calibration_fit import Cutoffs, fit_calibration
from mbtikit._core.class_weights import ClassWeight, prior_log_odds
from mbtikit._core.classifier import TraitClassifier
from mbtikit._core.estimator import RandomState, fit_method, public
from mbtikit._core.rows import Rows, training_set
from mbtikit._core.target import Target
from mbtikit._core.trials import Trials
from mbtikit._core.users import Users, UsersLike, check_users
from mbtikit.classical._prior import (
    PRIOR,
    Prior,
    blend_weights,
    check_questions,
    fitted_prior,
    prior_scores,
    refuse_seen_users,
    seen_by,
)
from mbtikit.classical._ridge_model import Encoder, RidgeModel
from mbtikit.meta._questions import unwrap
from mbtikit.text._masking import Mask
from mbtikit.text._seen_users import are_among, hashes_of


@public
class MBTIClassifier(TraitClassifier, RidgeModel):
    """The recommended model: accurate without tuning, quick, and with no download.

    It is linear in TF-IDF words, word pairs and character 4-grams. The penalty, the cut-offs and
    the probabilities come from four inner folds, and the less a user wrote, the less sure the
    answer. Time and memory are linear in the number of users. It takes types, any other labels,
    or a table with a two-class column for each trait.

    Parameters
    ----------
    prior : "english", path-like, FrozenEstimator or None, default=None
        Start from another classifier of the same traits: the ready model, a saved one, or a fitted
        one. `fit` learns how far to trust it, where the cut-offs lie, and what to add. It refuses
        users on whom the prior was trained.
    encoder : str, path-like, PostEncoder or None, default=None
        Add a pretrained encoder's features, such as "sentence-transformers/all-MiniLM-L6-v2".
        That takes minutes on a CPU; to cross-validate, pass ``PostEncoder(cache=folder)``.
    alpha : float or "auto", default="auto"
        Strength of the regularisation, typically 0.7 to 3.
    class_weight : {"auto", "balanced"}, dict, list or None, default="auto"
        "auto" puts each cut-off where macro-F1 is best, and folds it into the probabilities.
        None leaves the probabilities calibrated to the training mix. "balanced", or a dict of
        letters or classes (for a table, also a list of one for each trait), multiplies those
        odds by the weights.
    mask : {"types", "jargon"}, list of str or None, default="types"
        What to remove first; see `TypeMasker`. An `encoder` that masks more prevails.
    types : sequence of str, default=None
        For integer labels, the type that each integer stands for.
    random_state : int, RandomState or None, default=0
        Seed of the inner folds.

    Attributes
    ----------
    classes_ : ndarray, or list of ndarray
        The labels seen in `fit`; for a table, each trait's.
    target_ : Target
        The traits' `names`, and the `answers` of each.
    features_ : list of transformers
        The fitted extractors, whose outputs side by side are the features.
    coef_ : ndarray of shape (n_traits, 1 or n_classes, n_features)
        Log-odds for each unit of each feature, for a user who wrote a typical amount.
    intercept_ : ndarray of shape (n_traits, 1 or n_classes,)
        The constant that goes with `coef_`.
    calibration_ : Calibration
        How the solver's scores become log-odds, for each amount of text.
    alpha_ : float
        The value of `alpha` that was used.
    prior_model_ : estimator or None
        A copy of the prior; None if there is none, or if it earned no trust.
    prior_coef_ : ndarray of shape (n_traits, 1 or n_classes,)
        With a prior, the factor by which its log-odds count, beside `coef_`.
    user_hashes_ : ndarray of shape (n_users, 4)
        Hashes of each training user's longest posts, for `has_seen`.

    Examples
    --------
    >>> from mbtikit import MBTIClassifier
    >>> from mbtikit.datasets import make_users
    >>> model = MBTIClassifier().fit(*make_users(random_state=0))
    >>> model.predict([["quiet library", "abstract theory", "logic proof", "maybe wander"]])
    array(['INTP'], dtype='<U4')
    """

    _rules = {"class_weight": rules.CLASS_WEIGHT, "prior": PRIOR}

    def __init__(
        self,
        *,
        prior: Prior = None,
        encoder: Encoder = None,
        alpha: float | Literal["auto"] = "auto",
        class_weight: ClassWeight = "auto",
        mask: Mask = "types",
        types: Sequence[str] | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.prior = prior
        self.encoder = encoder
        self.alpha = alpha
        self.class_weight = class_weight
        self.mask = mask
        self.types = types
        self.random_state = random_state

    @fit_method
    def fit(
        self,
        X: UsersLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from users X with labels y.

        Rows with the same value in `groups`, and identical users, stay together in inner folds.
        """
        given = check_users(X)
        users, target, rows = training_set(
            self.read(given), self._read_target(y), sample_weight, groups
        )
        target = self._keep_target(target)
        base_odds = prior_log_odds(self.class_weight, target, rows.weights)
        self.prior_model_: BaseEstimator | None = None
        # Of the text as given, which `mask` may change beyond recognition.
        weights = np.broadcast_to(1 if sample_weight is None else sample_weight, len(given))
        self.user_hashes_ = hashes_of(given.take(np.flatnonzero(weights)))
        if self.prior is not None:
            self.prior_model_ = deepcopy(fitted_prior(self.prior))
            check_questions(self.prior_model_, target)
            refuse_seen_users(self.prior_model_, given, "The prior")
        trials, excerpts, scores = self._fit_ridge(users, target, rows)
        if self.prior is not None:
            texts = users.take(trials.whole_rows).followed_by(excerpts)
            scores = self._fit_blend(trials, texts, target, rows, scores)
        cutoffs: Cutoffs = "best" if self.class_weight == "auto" else "even"
        self.calibration_ = fit_calibration(trials, scores, target, rows, base_odds, cutoffs)
        return self

    def has_seen(self, X: UsersLike) -> np.ndarray:
        """Say which of users X this model, or its prior, was trained on.

        Masking, and changes of case, punctuation or order, do not hide a user; other posts by the
        same person do. A model saved by release 0.1.0 knows no one.
        """
        check_is_fitted(self)
        users = check_users(X)
        seen = are_among(users, self.user_hashes_)
        return seen | seen_by(self.prior_model_, users)

    @property
    def prior_coef_(self) -> np.ndarray:
        """The worth of a unit of the prior's log-odds, for a user who wrote a typical amount."""
        return self.raw_prior_coef_ * self.calibration_.slopes[-1]

    def _fit_blend(
        self, trials: Trials, texts: Users, target: Target, rows: Rows, own: Scores
    ) -> Scores:
        """Weigh the prior against the `own` scores of the trials' `texts`, and return the blend."""
        tested, is_whole = trials.whole_rows, trials.lengths == 0
        theirs = prior_scores(self.prior_model_, texts, target)
        weights, self.raw_prior_coef_ = blend_weights(
            own.values[is_whole],
            theirs.values[is_whole],
            target.columns()[tested],
            rows.take(tested),
        )
        self.raw_coef_ *= weights[:, None]
        own = own._replace(values=own.values * weights)
        if not self.raw_prior_coef_.any():
            self.prior_model_ = None
            return own
        scripts = getattr(unwrap(self.prior_model_)[1], "scripts_", None)
        self.scripts_ = sorted({*(self.scripts_ or []), *(scripts or [])})
        return self._blended(own, theirs)

    def _scores(self, users: Users) -> Scores:
        own = super()._scores(users)
        if self.prior_model_ is None:
            return own
        target = self.target_ if self.per_trait_ else self.target_.as_one_label()
        return self._blended(own, prior_scores(self.prior_model_, users, target))

    def _blended(self, own: Scores, theirs: Scores) -> Scores:
        values = own.values + self.raw_prior_coef_ * theirs.values
        return Scores(values, own.evidence + theirs.evidence)
