"""The methods in the papers' tables, with their published settings.

Each function takes the estimator's parameters as overrides, such as ``mask=None``,
``model_name=...`` or ``vectorizer__max_words=1000``; a wrapped one also takes the wrapper's
`n_jobs` and `types`. Every recipe masks type codes. Building one reads no weights or data.
"""

from mbtikit.recipes._classical import (
    naive_bayes,
    regularized_svm,
    softmax,
    subword_logistic,
    tfidf_svm,
    tfidf_xgboost,
)
from mbtikit.recipes._neural import (
    bert_cls_mean,
    bert_concat,
    bert_concat_5,
    bert_da,
    glove_lstm_mean,
    gru_mla_bert,
    lstm,
    lstm_16,
    transformer_md,
    transformer_md_cls_mean,
    xlnet_cls_mean,
    xlnet_concat,
    xlnet_da,
)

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
