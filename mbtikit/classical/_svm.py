import numpy as np
from sklearn import config_context
from sklearn.svm import LinearSVC

from mbtikit._core.estimator import draw_seed, public
from mbtikit._core.rules import PositiveFloat
from mbtikit.classical._base import Matrix
from mbtikit.classical._linear import LinearClassifier, LinearHead
from mbtikit.text._vectorizer import PostVectorizer


@public
class TfidfSVMClassifier(LinearClassifier):
    """A linear support vector machine on TF-IDF features, with probabilities.

    Given types it is one 16-class model; inside `MultiTraitWrapper` it is four binary ones,
    which score better. Scores are scaled into probabilities on three inner folds.

    Parameters
    ----------
    C : float, default=0.3
        Inverse strength of the regularisation.
    vectorizer : PostVectorizer or None, default=None
        The features. None takes words that at least 3 users write (fewer under 200 users).
    class_weight : {"auto", "balanced"}, dict or None, default="auto"
        As in scikit-learn. "auto" is "balanced", and also moves the cut-offs to where
        macro-F1 is best on the inner folds.
    mask : {"types", "jargon"}, list of str or None, default="types"
        What to remove first; see `TypeMasker`. A `vectorizer` that masks more prevails.
    random_state : int, RandomState or None, default=0
        Seed of the solver and the inner folds.

    Attributes
    ----------
    classes_ : ndarray
        The labels seen in `fit`.
    features_ : PostVectorizer
        The fitted vectorizer.
    coef_ : ndarray of shape (1 or n_classes, n_terms)
        Log-odds for each unit of each feature, for a user who wrote a typical amount.
    intercept_ : ndarray of shape (1 or n_classes,)
        The constant that goes with `coef_`.
    calibration_ : Calibration
        How the solver's scores become log-odds, for each amount of text.

    Examples
    --------
    >>> from mbtikit import TfidfSVMClassifier
    >>> model = TfidfSVMClassifier().fit(["tea|||more tea", "coffee"], ["calm", "busy"])
    >>> model.predict([["some tea"]]).tolist()
    ['calm']
    """

    C: PositiveFloat = 0.3
    vectorizer: PostVectorizer | None = None

    def solve(
        self, features: Matrix, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> LinearHead:
        # Tighter tolerances cost time and change no score.
        svm = LinearSVC(C=self.C, tol=0.1, dual=True, random_state=draw_seed(rng))
        # C has passed our own rule, and features of text are finite.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm.fit(features, labels, weights)
        return LinearHead(svm.coef_, svm.intercept_)
