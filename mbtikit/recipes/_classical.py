"""Recipes for the classical and subword methods."""

from typing import Any

from mbtikit.classical._naive_bayes import NaiveBayesClassifier
from mbtikit.classical._sgd import BagOfWordsSGDClassifier
from mbtikit.classical._subword_logistic import SubwordLogisticClassifier
from mbtikit.classical._svm import TfidfSVMClassifier
from mbtikit.classical._xgboost import TfidfXGBClassifier
from mbtikit.meta._multitrait import MultiTraitWrapper
from mbtikit.text._embedder import SubwordEmbedder
from mbtikit.text._normalizer import PostNormalizer
from mbtikit.text._vectorizer import PostVectorizer


def wrapped(estimator: Any, overrides: dict[str, Any]) -> MultiTraitWrapper:
    own = {name: overrides.pop(name) for name in ("n_jobs", "types") if name in overrides}
    return MultiTraitWrapper(estimator.set_params(**overrides), **own)


def _plain_tfidf() -> PostVectorizer:
    return PostVectorizer(sublinear_tf=False, mask=None)


def tfidf_svm(**overrides: Any) -> MultiTraitWrapper:
    """The SVM row of the Transformer-MD paper: four binary SVMs on TF-IDF.

    The paper gives no settings. We chose scikit-learn's defaults for both, and a linear kernel.
    """
    svm = TfidfSVMClassifier(C=1.0, vectorizer=_plain_tfidf(), class_weight=None)
    return wrapped(svm, overrides)


def tfidf_xgboost(**overrides: Any) -> MultiTraitWrapper:
    """The XGBoost row of the Transformer-MD paper: four boosted models on TF-IDF.

    The paper gives no settings. We chose the defaults of scikit-learn's TF-IDF and of xgboost.
    """
    trees = TfidfXGBClassifier(
        n_estimators=100,
        max_depth=6,
        learning_rate=0.3,
        subsample=1.0,
        colsample_bytree=1.0,
        min_child_weight=1.0,
        max_bin=256,
        vectorizer=_plain_tfidf(),
        class_weight=None,
    )
    return wrapped(trees, overrides)


def _survey_bag(normalizer: PostNormalizer, **features: Any) -> PostVectorizer:
    return PostVectorizer(
        normalizer=normalizer,
        max_words=50_000,
        capitals=True,
        weighting="count",
        mask=None,
        **features,
    )


def _full_survey_bag() -> PostVectorizer:
    return _survey_bag(
        PostNormalizer(lemmatize=True), ngram_range=(1, 2), skip_grams=1, pos_tags=True
    )


def softmax(**overrides: Any) -> BagOfWordsSGDClassifier:
    """The survey's baseline: one 16-class softmax regression. Needs nltk's data.

    It counts the 50,000 most frequent lower-case lemmas and the capital letters, equalises the
    classes, and takes minibatches of 100 at a rate of 0.1. We chose 10 epochs and no penalty.
    The survey did not mask: ``mask=None`` gives that.
    """
    minimal = PostNormalizer(
        lemmatize=True, urls=False, dates=False, emoji=False, numbers=False, split_punctuation=False
    )
    return BagOfWordsSGDClassifier(
        loss="softmax",
        alpha=0.0,
        learning_rate=0.1,
        schedule="constant",
        batch_size=100,
        max_epochs=10,
        vectorizer=_survey_bag(minimal),
        class_weight=None,
        equalize=True,
    ).set_params(**overrides)


def naive_bayes(**overrides: Any) -> MultiTraitWrapper:
    """The survey's four binary Naive Bayes models, with add-one smoothing. Needs nltk's data.

    The features are fully normalised words (the 50,000 most frequent), bigrams, skip-grams, tags
    and the capital-letter count. We chose to skip one word, and to equalise each trait's two
    classes. The survey did not mask: ``mask=None`` gives that.
    """
    bayes = NaiveBayesClassifier(
        alpha=1.0, vectorizer=_full_survey_bag(), class_weight=None, equalize=True
    )
    return wrapped(bayes, overrides)


def regularized_svm(**overrides: Any) -> MultiTraitWrapper:
    """The survey's four binary SVMs, on the features of `naive_bayes`. Needs nltk's data.

    Minibatches of 100 are taken at the rate 1 / (lambda (t + t0)). Our copy of the paper lacks
    the values, so we chose lambda = 0.001, t0 = 10,000 and 10 epochs. The survey did not mask:
    ``mask=None`` gives that.
    """
    svm = BagOfWordsSGDClassifier(
        loss="hinge",
        alpha=0.001,
        learning_rate=0.1,
        schedule="inverse",
        batch_size=100,
        max_epochs=10,
        vectorizer=_full_survey_bag(),
        class_weight=None,
        equalize=True,
    )
    return wrapped(svm, overrides)


def subword_logistic(vectors: Any = None, **overrides: Any) -> SubwordLogisticClassifier:
    """The subword paper's model, for any labels: default liblinear on mean 300-d vectors.

    Text is not preprocessed, and unknown words are zeros. `vectors` takes the Wikipedia vectors
    that the paper submitted with; None trains on the posts, as its better second run did, with
    fastText's defaults, except that we chose 200,000 buckets instead of 2,000,000 (2.4 GB). The
    paper did not mask: ``mask=None`` gives that.
    """
    embedder = SubwordEmbedder(
        vectors=vectors,
        unknown="zeros",
        normalizer=None,
        dim=300,
        epochs=5,
        learning_rate=0.05,
        window=5,
        min_count=5,
        subword_range=(3, 6),
        buckets=200_000,
        mask=None,
    )
    return SubwordLogisticClassifier(
        C=1.0, standardize=False, embedder=embedder, class_weight=None
    ).set_params(**overrides)
