"""The methods in the papers' tables, with their published settings.

Each function takes the estimator's parameters as overrides, such as ``mask=None``,
``model_name=...`` or ``vectorizer__max_words=1000``; a wrapped one also takes the wrapper's
`n_jobs` and `types`. Every recipe masks type codes. Building one reads no weights or data.
"""

from typing import Any

from mbtikit.classical._naive_bayes import NaiveBayesClassifier
from mbtikit.classical._sgd import BagOfWordsSGDClassifier
from mbtikit.classical._subword_logistic import SubwordLogisticClassifier
from mbtikit.classical._svm import TfidfSVMClassifier
from mbtikit.classical._xgboost import TfidfXGBClassifier
from mbtikit.meta._multitrait import MultiTraitWrapper
from mbtikit.neural._concat import TransformerConcatClassifier
from mbtikit.neural._hierarchical import HierarchicalGRUClassifier
from mbtikit.neural._lstm import LSTMClassifier
from mbtikit.neural._transformer_md import TransformerMDClassifier
from mbtikit.text._embedder import SubwordEmbedder
from mbtikit.text._normalizer import PostNormalizer
from mbtikit.text._vectorizer import PostVectorizer

__all__ = [
    "bert_cls_mean",
    "bert_concat",
    "bert_concat_5",
    "bert_da",
    "glove_lstm_mean",
    "gru_mla_bert",
    "lstm",
    "lstm_16",
    "naive_bayes",
    "regularized_svm",
    "softmax",
    "subword_logistic",
    "tfidf_svm",
    "tfidf_xgboost",
    "transformer_md",
    "transformer_md_cls_mean",
    "xlnet_cls_mean",
    "xlnet_concat",
    "xlnet_da",
]

_BERT = "google-bert/bert-base-cased"
_XLNET = "xlnet/xlnet-base-cased"

_PLAIN_TRAINING: dict[str, Any] = {
    "patience": None,
    "sampled_posts": None,
    "schedule": "constant",
    "head_init": "random",
    "class_weight": None,
    "truncate": True,
}
# A quarter of the training users is the 20 in the paper's 60/20/20.
_TABLE_2: dict[str, Any] = _PLAIN_TRAINING | {
    "max_posts": 50,
    "max_length": 70,
    "max_epochs": 10,
    "batch_size": 24,
    "learning_rate": 2e-5,
    "dropout": 0.1,
    "validation_fraction": 0.25,
}
_SURVEY_SGD: dict[str, Any] = {
    "learning_rate": 0.1,
    "batch_size": 100,
    "max_epochs": 10,
    "class_weight": None,
    "equalize": True,
}


def _wrapped(estimator: Any, overrides: dict[str, Any]) -> MultiTraitWrapper:
    own = {name: overrides.pop(name) for name in ("n_jobs", "types") if name in overrides}
    return MultiTraitWrapper(estimator.set_params(**overrides), **own)


def _plain_tfidf() -> PostVectorizer:
    return PostVectorizer(sublinear_tf=False, mask=None)


def tfidf_svm(**overrides: Any) -> MultiTraitWrapper:
    """The SVM row of the Transformer-MD paper: four binary SVMs on TF-IDF.

    The paper gives no settings. We chose scikit-learn's defaults for both, and a linear kernel.
    """
    svm = TfidfSVMClassifier(C=1.0, vectorizer=_plain_tfidf(), class_weight=None)
    return _wrapped(svm, overrides)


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
    return _wrapped(trees, overrides)


def _survey_bag(normalizer: PostNormalizer, **features: Any) -> PostVectorizer:
    bag = PostVectorizer(max_words=50_000, capitals=True, weighting="count", mask=None)
    return bag.set_params(normalizer=normalizer, **features)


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
    bag = _survey_bag(minimal)
    return BagOfWordsSGDClassifier(
        **_SURVEY_SGD, loss="softmax", alpha=0.0, schedule="constant", vectorizer=bag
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
    return _wrapped(bayes, overrides)


def regularized_svm(**overrides: Any) -> MultiTraitWrapper:
    """The survey's four binary SVMs, on the features of `naive_bayes`. Needs nltk's data.

    Minibatches of 100 are taken at the rate 1 / (lambda (t + t0)). Our copy of the paper lacks
    the values, so we chose lambda = 0.001, t0 = 10,000 and 10 epochs. The survey did not mask:
    ``mask=None`` gives that.
    """
    svm = BagOfWordsSGDClassifier(
        **_SURVEY_SGD, loss="hinge", alpha=0.001, schedule="inverse", vectorizer=_full_survey_bag()
    )
    return _wrapped(svm, overrides)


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


def lstm_16(**overrides: Any) -> LSTMClassifier:
    """The survey's LSTM with one 16-way head: 25 epochs of 500 posts a step, classes equalised.

    The encoder has RMSProp and the decoder Adam. Our copy of the paper lacks the searched sizes,
    so we chose two layers of 128, dropout 0.2, a rate of 0.001, 200 tokens a post and no lemmas.
    The survey did not mask: ``mask=None`` gives that.
    """
    return LSTMClassifier(
        **_PLAIN_TRAINING,
        embedding_size=128,
        hidden_size=128,
        n_layers=2,
        post_vector="last",
        max_words=50_000,
        optimizer="rmsprop_adam",
        multiclass=True,
        equalize=True,
        max_length=200,
        max_epochs=25,
        batch_size=500,
        learning_rate=1e-3,
        dropout=0.2,
    ).set_params(**overrides)


def lstm(**overrides: Any) -> MultiTraitWrapper:
    """The survey's four binary LSTMs, each with the settings of `lstm_16`, some our choice."""
    return _wrapped(lstm_16(), overrides)


def glove_lstm_mean(vectors: Any = "glove.6B.300d.txt", **overrides: Any) -> LSTMClassifier:
    """GloVe-LSTM-mean: an LSTM of 300 over 300-d GloVe vectors, trained as `transformer_md` is.

    `vectors` is the GloVe file. We chose one layer, lower case and the 50,000 most frequent
    words, to train the vectors further, and the decoder of `LSTMClassifier`.
    """
    return LSTMClassifier(
        **_TABLE_2,
        vectors=vectors,
        embedding_size=300,
        hidden_size=300,
        n_layers=1,
        post_vector="last",
        max_words=50_000,
        normalizer=PostNormalizer(urls=False, dates=False, emoji=False, numbers=False),
    ).set_params(**overrides)


def gru_mla_bert(**overrides: Any) -> HierarchicalGRUClassifier:
    """GRU-MLA-BERT, trained as `transformer_md` is. We chose GRUs of 300 over a frozen BERT."""
    model = HierarchicalGRUClassifier(**_TABLE_2, model_name=_BERT, hidden_size=300)
    return model.set_params(**overrides)


def bert_concat(**overrides: Any) -> TransformerConcatClassifier:
    """BERT-concat, trained as `transformer_md` is. We chose BERT's limit of 512 tokens."""
    model = TransformerConcatClassifier(**_TABLE_2, model_name=_BERT, frozen_layers=0)
    return model.set_params(**{"max_length": 512} | overrides)


def bert_concat_5(**overrides: Any) -> TransformerConcatClassifier:
    """BERT-concat-5: `bert_concat`, trained on five orders of each user's posts."""
    return bert_concat(**{"n_orders": 5} | overrides)


def xlnet_concat(**overrides: Any) -> TransformerConcatClassifier:
    """XLNet-concat: `bert_concat` with XLNet. We chose the same 512 tokens."""
    return bert_concat(**{"model_name": _XLNET} | overrides)


def transformer_md(**overrides: Any) -> TransformerMDClassifier:
    """Transformer-MD: XLNet with three fusion layers and dimension attention, all trained.

    It reads 50 posts of 70 tokens, and takes 24 users a step with Adam at 2e-5. A quarter of the
    training users choose the epoch. We chose 10 epochs and dropout 0.1. It needs a GPU.
    """
    return TransformerMDClassifier(
        **_TABLE_2,
        model_name=_XLNET,
        word_features=False,
        fusion_layers=3,
        pooling="dimension_attention",
        damp_memory=False,
        frozen_layers=0,
    ).set_params(**overrides)


def transformer_md_cls_mean(**overrides: Any) -> TransformerMDClassifier:
    """`transformer_md` with the mean of the posts' CLS states in place of dimension attention."""
    return transformer_md(**{"pooling": "cls_mean"} | overrides)


def xlnet_da(**overrides: Any) -> TransformerMDClassifier:
    """XLNet-DA: `transformer_md` without fusion."""
    return transformer_md(**{"fusion_layers": 0} | overrides)


def xlnet_cls_mean(**overrides: Any) -> TransformerMDClassifier:
    """XLNet-CLS-mean: `transformer_md` with neither fusion nor dimension attention."""
    return xlnet_da(**{"pooling": "cls_mean"} | overrides)


def bert_da(**overrides: Any) -> TransformerMDClassifier:
    """BERT-DA: `xlnet_da` with BERT."""
    return xlnet_da(**{"model_name": _BERT} | overrides)


def bert_cls_mean(**overrides: Any) -> TransformerMDClassifier:
    """BERT-CLS-mean: `xlnet_cls_mean` with BERT."""
    return xlnet_cls_mean(**{"model_name": _BERT} | overrides)
