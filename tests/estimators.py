"""Every public estimator, found by discovery, in a form that fits quickly."""

import inspect

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import mbtikit
from mbtikit._core.mbti import poles_of
from tests.tiny_models import DEVICES

PUBLIC = {
    name: cls
    for name, cls in inspect.getmembers(mbtikit, inspect.isclass)
    if issubclass(cls, BaseEstimator)
}

_SMALL_EMBEDDER = {"dim": 30, "epochs": 20, "learning_rate": 0.2, "buckets": 5000}
# A new estimator needs a line here only if its defaults are too slow for tests.
_SMALL = {
    "HierarchicalGRUClassifier": {"hidden_size": 24, "max_epochs": 6, "learning_rate": 0.02},
    "LSTMClassifier": {
        "embedding_size": 24,
        "hidden_size": 32,
        "max_epochs": 12,
        "learning_rate": 0.03,
        "head_init": "random",
    },
    "TransformerConcatClassifier": {
        "max_epochs": 5,
        "max_length": 128,
        "head_init": "random",
        "learning_rate": 0.005,
    },
    "MultiTraitWrapper": {"estimator": mbtikit.TfidfSVMClassifier()},
    "SubwordEmbedder": _SMALL_EMBEDDER,
    "SubwordLogisticClassifier": {"embedder": mbtikit.SubwordEmbedder(**_SMALL_EMBEDDER)},
    "TfidfXGBClassifier": {"n_estimators": 30, "learning_rate": 0.3, "colsample_bytree": 0.5},
    "TransformerMDClassifier": {"max_epochs": 1},
}
_FOREIGN = make_pipeline(
    TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(class_weight="balanced")
)


def _cases():
    for name, cls in PUBLIC.items():
        if "device" in inspect.signature(cls).parameters:
            yield from (f"{name}-{device}" for device in DEVICES)
        else:
            yield name
    yield "MultiTraitWrapper-foreign"


CASES = list(_cases())


def class_of(case):
    return PUBLIC[case.partition("-")[0]]


CLASSIFIERS = [case for case in CASES if issubclass(class_of(case), ClassifierMixin)]
REGRESSORS = [case for case in CASES if issubclass(class_of(case), RegressorMixin)]
PREDICTORS = CLASSIFIERS + REGRESSORS
TRANSFORMERS = [case for case in CASES if case not in PREDICTORS]
TRAIT_MODELS = [case for case in CLASSIFIERS if hasattr(class_of(case), "predict_traits")]
ANY_LABELS = [case for case in CLASSIFIERS if not case.startswith("MultiTraitWrapper")]


def build(case, backbone):
    name, _, variant = case.partition("-")
    cls = PUBLIC[name]
    if variant == "foreign":
        return mbtikit.MultiTraitWrapper(_FOREIGN)
    accepted = inspect.signature(cls).parameters
    common = {
        "model_name": variant and backbone(),
        "device": variant,
        "precision": "float32",
        "verbose": 0,
    }
    params = {key: value for key, value in common.items() if key in accepted}
    return cls(**params, **_SMALL.get(name, {}))


def labels_for(estimator, types):
    """Return types as they are or, for a regressor, a score for each letter."""
    return 2.0 + 1.5 * poles_of(types) if is_regressor(estimator) else types


def with_param(estimator, name, value):
    """Set `name` on the estimator and on everything inside it."""
    keys = [key for key in estimator.get_params() if key.rpartition("__")[2] == name]
    assert keys, name
    return estimator.set_params(**dict.fromkeys(keys, value))
