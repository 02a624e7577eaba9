from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.calibration import Scores
from mbtikit._core.calibration_fit import Cutoffs, fit_calibration
from mbtikit._core.classifier import TraitClassifierMixin
from mbtikit._core.estimator import Estimator, fit_method, public
from mbtikit._core.mbti import Types
from mbtikit._core.out_of_fold import CalibrationTexts, HeldOutScores
from mbtikit._core.rows import ClassWeight, Rows, base_log_odds, training_set
from mbtikit._core.rules import PositiveFloat, RandomState
from mbtikit._core.target import Target
from mbtikit._core.users import Users, UsersLike, check_users
from mbtikit.classical._linear import LinearModelMixin
from mbtikit.classical._prior import Prior, blend_weights, load_prior, prior_scores, seen_by
from mbtikit.classical._ridge_fit import Blocks, Encoder, fit_features, fit_ridge
from mbtikit.meta._nesting import unwrap
from mbtikit.text._base import TextModelMixin
from mbtikit.text._masking import Mask
from mbtikit.text._scripts import scripts_in
from mbtikit.text._seen_users import are_among, hashes_of


@public
class MBTIClassifier(LinearModelMixin, TextModelMixin, TraitClassifierMixin, Estimator):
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
    coef_ : ndarray of shape (n_outputs, n_features)
        Log-odds for each unit of each feature, for a user who wrote a typical amount. There is
        an output for each trait; of other labels, one for two classes or else one for each.
    intercept_ : ndarray of shape (n_outputs,)
        The constant that goes with `coef_`.
    calibration_ : Calibration
        How the solver's scores become log-odds, for each amount of text.
    alpha_ : float
        The value of `alpha` that was used.
    prior_model_ : estimator or None
        A copy of the prior; None if there is none, or if it earned no trust.
    prior_coef_ : ndarray of shape (n_outputs,)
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

    prior: Prior = None
    encoder: Encoder = None
    alpha: PositiveFloat | Literal["auto"] = "auto"
    class_weight: ClassWeight = "auto"
    mask: Mask = "types"
    types: Types = None
    random_state: RandomState = 0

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
        unmasked = check_users(X)
        masked = self.read(unmasked)
        users, target, rows = training_set(masked, self._read_target(y), sample_weight, groups)
        target = self._keep_target(target)
        self.prior_model_ = None if self.prior is None else load_prior(self.prior, target, unmasked)
        # `mask` may change a user's text beyond recognition, so the hashes are of the unmasked.
        weights = np.broadcast_to(1 if sample_weight is None else sample_weight, len(unmasked))
        self.user_hashes_ = hashes_of(unmasked.take(np.flatnonzero(weights)))

        features = fit_features(users, rows.n_authors, self.encoder, self.mask)
        self.features_ = features.extractors
        self.scripts_ = scripts_in(users)  # text in any other writing system will be ignored
        self.evidence_unit_ = "terms"  # saved, because older saved models count characters

        # One solve gives the weights, and the out-of-fold scores that the rest is fitted to.
        texts = CalibrationTexts.of(users)
        head, self.alpha_, held_out = fit_ridge(
            features, texts, target, rows, self.alpha, self.random_state
        )
        self.keep_head(head)
        self.raw_prior_coef_ = np.zeros(len(head.coef))
        if self.prior_model_ is not None:
            held_out = self._blend_with_prior(held_out, texts.as_users(users), target, rows)

        base_rate = base_log_odds(self.class_weight, target, rows.weights)
        cutoffs: Cutoffs = "max_f1" if self.class_weight == "auto" else "midpoint"
        self.calibration_ = fit_calibration(held_out, target, rows, base_rate, cutoffs)
        return self

    def has_seen(self, X: UsersLike) -> np.ndarray:
        """Say which of users X this model, or its prior, was trained on.

        Masking, and changes of case, punctuation or order, do not hide a user; other posts by the
        same person do.
        """
        check_is_fitted(self)
        users = check_users(X)
        seen = are_among(users, self.user_hashes_)
        return seen | seen_by(self.prior_model_, users)

    @property
    def prior_coef_(self) -> np.ndarray:
        """The worth of a unit of the prior's log-odds, for a user who wrote a typical amount."""
        return self.raw_prior_coef_ * self.calibration_.slopes[-1]

    def _blend_with_prior(
        self, own: HeldOutScores, texts: Users, target: Target, rows: Rows
    ) -> HeldOutScores:
        """Weigh the prior model against this one's `own` scores of `texts`, and return the blend.

        The coefficients are scaled to match. A prior model whose weights are all 0 is dropped.
        """
        prior, whole = prior_scores(self.prior_model_, texts, target), own.whole()
        own_weights, self.raw_prior_coef_ = blend_weights(
            whole.values,
            prior.values[own.levels == 0],
            target.columns()[whole.rows],
            rows.take(whole.rows),
        )
        self.raw_coef_ *= own_weights[:, None]
        if not self.raw_prior_coef_.any():
            self.prior_model_ = None
            return own._replace(values=own.values * own_weights)
        scripts = getattr(unwrap(self.prior_model_)[1], "scripts_", None)
        self.scripts_ = sorted({*(self.scripts_ or []), *(scripts or [])})
        values = own.values * own_weights + self.raw_prior_coef_ * prior.values
        return own._replace(values=values, evidence=own.evidence + prior.evidence)

    def _scores(self, users: Users) -> Scores:
        blocks = Blocks.of(self.features_, users)
        values = self.fitted_head().scores(blocks)
        evidence = blocks.count_terms() if self.evidence_unit_ == "terms" else users.sizes()
        if self.prior_model_ is None:
            return Scores(values, evidence)
        target = self.target_ if self.per_trait_ else self.target_.as_one_label()
        prior = prior_scores(self.prior_model_, users, target)
        return Scores(values + self.raw_prior_coef_ * prior.values, evidence + prior.evidence)
