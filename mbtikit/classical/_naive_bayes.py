import numpy as np

from mbtikit._core import rules
from mbtikit._core.class_weights import ClassWeight, TraitWeight
from mbtikit._core.estimator import RandomState, public
from mbtikit._core.logistic import Linear
from mbtikit._core.rows import Rows
from mbtikit.classical._base import VECTORIZER
from mbtikit.classical._features import Matrix
from mbtikit.classical._linear import LinearClassifier
from mbtikit.text._masking import Mask
from mbtikit.text._vectorizer import PostVectorizer


@public
class NaiveBayesClassifier(LinearClassifier):
    """Multinomial Naive Bayes.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to every count.
    vectorizer : PostVectorizer or None, default=None
        The features. None is as in `TfidfSVMClassifier`, which scores better than raw counts.
    class_weight : {"auto", "balanced"}, dict or None, default="auto"
        As in scikit-learn. "auto" is "balanced", and on three inner folds also tempers the
        probabilities and moves the cut-offs to where macro-F1 is best. None gives textbook
        Naive Bayes.
    equalize : bool, default=False
        Double and halve classes' training rows until no class is twice another.
    mask : {"types", "jargon"}, list of str or None, default="types"
        What to remove first; see `TypeMasker`. A `vectorizer` that masks more prevails.
    random_state : int, RandomState or None, default=0
        Seed of the inner folds and of `equalize`.

    Attributes
    ----------
    classes_, features_, coef_, intercept_, calibration_
        As in `TfidfSVMClassifier`.

    Examples
    --------
    >>> from mbtikit import NaiveBayesClassifier
    >>> model = NaiveBayesClassifier().fit(["tea tea", "coffee tea"], ["calm", "busy"])
    >>> model.predict(["tea", "coffee"]).tolist()
    ['calm', 'busy']
    """

    _rules = {
        "alpha": rules.POSITIVE,
        "vectorizer": VECTORIZER,
        "equalize": rules.BOOLEAN,
    }

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        vectorizer: PostVectorizer | None = None,
        class_weight: ClassWeight = "auto",
        equalize: bool = False,
        mask: Mask = "types",
        random_state: RandomState = 0,
    ) -> None:
        self.alpha = alpha
        self.vectorizer = vectorizer
        self.class_weight = class_weight
        self.equalize = equalize
        self.mask = mask
        self.random_state = random_state

    def _solve(
        self, features: Matrix, rows: Rows, class_weight: TraitWeight, rng: np.random.Generator
    ) -> Linear:
        if self.equalize:
            features, rows = rows.equalized(features, rng)
        # scikit-learn's own checks would take several times as long as this sum.
        is_member = rows.labels[:, None] == np.unique(rows.labels)
        weights = is_member * rows.class_weights(class_weight)[:, None]
        counts, totals = (features.T @ weights).T + self.alpha, weights.sum(axis=0)
        coef = np.log(counts / counts.sum(axis=1, keepdims=True))
        intercept = np.log(totals / totals.sum())
        if len(coef) == 2:
            return Linear(np.diff(coef, axis=0), np.diff(intercept))
        return Linear(coef, intercept)
