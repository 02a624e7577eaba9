from dataclasses import replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from mbtikit._core.calibration import Scores
from mbtikit._core.calibration_fit import fit_calibration
from mbtikit._core.classifier import warned_outputs
from mbtikit._core.estimator import Estimator, fit_method, public
from mbtikit._core.out_of_fold import CalibrationTexts
from mbtikit._core.rows import training_set
from mbtikit._core.rules import PositiveFloat, RandomState
from mbtikit._core.scoring import paired_scores
from mbtikit._core.sklearn_bases import RegressorMixin
from mbtikit._core.target import Target
from mbtikit._core.users import Users, UsersLike
from mbtikit.classical._linear import LinearModelMixin
from mbtikit.classical._ridge_fit import Blocks, Encoder, fit_features, fit_ridge
from mbtikit.text._base import TextModelMixin
from mbtikit.text._masking import Mask
from mbtikit.text._scripts import scripts_in


@public
class TraitRegressor(RegressorMixin, LinearModelMixin, TextModelMixin, Estimator):
    """Predict one or several continuous scores, such as a questionnaire's Big Five.

    It has the features and the solver of `MBTIClassifier`. A prediction strays from the training
    mean only as far as four inner folds show that such an amount of text can tell.

    Parameters
    ----------
    encoder : str, path-like, PostEncoder or None, default=None
        As in `MBTIClassifier`.
    alpha : float or "auto", default="auto"
        Strength of the regularisation, typically 0.7 to 3.
    mask : {"types", "jargon"}, list of str or None, default="types"
        What to remove first; see `TypeMasker`. An `encoder` that masks more prevails.
    random_state : int, RandomState or None, default=0
        Seed of the inner folds.

    Attributes
    ----------
    target_ : Target
        Its `names` are the traits': a frame's columns, in the order of the predictions.
    features_, coef_, intercept_, alpha_, calibration_
        As in `MBTIClassifier`, with scores in place of log-odds.

    Examples
    --------
    >>> from mbtikit import TraitRegressor
    >>> from mbtikit.datasets import make_users
    >>> X, types = make_users(random_state=0)
    >>> model = TraitRegressor().fit(X, [4.0 if "T" in code else 2.0 for code in types])
    >>> (model.predict(["logic and proof", "a kind heart"]) > 3).tolist()
    [True, False]
    """

    encoder: Encoder = None
    alpha: PositiveFloat | Literal["auto"] = "auto"
    mask: Mask = "types"
    random_state: RandomState = 0

    @fit_method
    def fit(
        self,
        X: UsersLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from users X with a score each, or a table of scores.

        Rows with the same value in `groups`, and identical users, stay together in inner folds.
        """
        users, target, rows = training_set(
            self.read(X), Target.read_scores(y), sample_weight, groups
        )
        self.target_ = target.without_users()
        # The fit works in units of about each trait's range. A power of two rounds nothing.
        units = 2.0 ** np.frexp(np.ptp(target.matrix, axis=0))[1]
        target = replace(target, profiles=target.profiles / units)

        features = fit_features(users, rows.n_authors, self.encoder, self.mask)
        self.features_, self.scripts_ = features.extractors, scripts_in(users)
        head, self.alpha_, held_out = fit_ridge(
            features, CalibrationTexts.of(users), target, rows, self.alpha, self.random_state
        )
        self.keep_head(head)

        means = np.average(target.matrix, 0, rows.weights)
        self.calibration_ = fit_calibration(held_out, target, rows, means, "midpoint").times(units)
        return self

    def _scores(self, users: Users) -> Scores:
        blocks = Blocks.of(self.features_, users)
        return Scores(self.fitted_head().scores(blocks), blocks.count_terms())

    def predict(self, X: UsersLike) -> np.ndarray:
        """Return a score for each user, or a row of scores if y was a table."""
        return warned_outputs(self.assess(X)).reshape(-1, *self.target_.classes.shape[1:])

    def score(self, X: UsersLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean over traits of R²."""
        predicted = self.predict(X)
        truth, predicted = paired_scores(y, predicted, self.target_.names)
        return float(r2_score(truth.matrix, predicted, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
