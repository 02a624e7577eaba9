from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Self

from numpy.typing import ArrayLike

from mbtikit._core import rules
from mbtikit._core.calibration_fit import Cutoffs, fit_calibration
from mbtikit._core.class_weights import ClassWeight, prior_log_odds
from mbtikit._core.classifier import TraitClassifier
from mbtikit._core.estimator import RandomState, fit_method, public
from mbtikit._core.rows import training_set
from mbtikit._core.users import UsersLike, check_users
from mbtikit.classical._ridge_model import Encoder, RidgeModel
from mbtikit.text._masking import Mask


@public
class MBTIClassifier(TraitClassifier, RidgeModel):
    """The recommended model: accurate without tuning, quick, and with no download.

    It is linear in TF-IDF words, word pairs and character 4-grams. The penalty, the cut-offs and
    the probabilities come from four inner folds, and the less a user wrote, the less sure the
    answer. Time and memory are linear in the number of users. It takes types, any other labels,
    or a table with a two-class column for each trait.

    Parameters
    ----------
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

    Examples
    --------
    >>> from mbtikit import MBTIClassifier
    >>> from mbtikit.datasets import make_users
    >>> model = MBTIClassifier().fit(*make_users(random_state=0))
    >>> model.predict([["quiet library", "abstract theory", "logic proof", "maybe wander"]])
    array(['INTP'], dtype='<U4')
    """

    _rules = {"class_weight": rules.CLASS_WEIGHT}

    def __init__(
        self,
        *,
        encoder: Encoder = None,
        alpha: float | Literal["auto"] = "auto",
        class_weight: ClassWeight = "auto",
        mask: Mask = "types",
        types: Sequence[str] | None = None,
        random_state: RandomState = 0,
    ) -> None:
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
        users, target, rows = training_set(
            check_users(X), self._read_target(y), sample_weight, groups
        )
        target = self._keep_target(target)
        prior = prior_log_odds(self.class_weight, target, rows.weights)
        trials, scores = self._fit_ridge(users, target, rows)
        cutoffs: Cutoffs = "best" if self.class_weight == "auto" else "even"
        self.calibration_ = fit_calibration(trials, scores, target, rows, prior, cutoffs)
        return self
