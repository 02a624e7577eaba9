"""Recipes for the neural methods."""

from typing import Any

from mbtikit.meta._multitrait import MultiTraitWrapper
from mbtikit.neural._concat import TransformerConcatClassifier
from mbtikit.neural._hierarchical import HierarchicalGRUClassifier
from mbtikit.neural._lstm import LSTMClassifier
from mbtikit.neural._transformer_md import TransformerMDClassifier
from mbtikit.recipes._classical import wrapped
from mbtikit.text._normalizer import PostNormalizer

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
    return wrapped(lstm_16(), overrides)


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
