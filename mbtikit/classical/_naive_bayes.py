import numpy as np
from sklearn.naive_bayes import MultinomialNB

from mbtikit._core.estimator import public
from mbtikit._core.rules import PositiveFloat
from mbtikit.classical._base import Matrix
from mbtikit.classical._linear import LinearClassifier, LinearHead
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

    alpha: PositiveFloat = 1.0
    vectorizer: PostVectorizer | None = None
    equalize: bool = False
    gives_log_odds = True

    def solve(
        self, features: Matrix, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> LinearHead:
        bayes = MultinomialNB(alpha=self.alpha).fit(features, labels, weights)
        coef, intercept = bayes.feature_log_prob_, bayes.class_log_prior_
        if len(coef) == 2:
            return LinearHead(np.diff(coef, axis=0), np.diff(intercept))
        return LinearHead(coef, intercept)
