"""scikit-learn estimators that predict a person's MBTI type from their posts."""

# Each name loads on first use, so that `mbtikit --help` need not wait for scikit-learn.
lazy from . import base, datasets, evaluation, inspection, metrics, recipes
lazy from ._core.mbti import TRAITS, TYPES
lazy from ._core.saving import load as load
lazy from ._core.saving import save as save
lazy from .classical._mbti import MBTIClassifier
lazy from .classical._naive_bayes import NaiveBayesClassifier
lazy from .classical._sgd import BagOfWordsSGDClassifier
lazy from .classical._subword_logistic import SubwordLogisticClassifier
lazy from .classical._svm import TfidfSVMClassifier
lazy from .classical._trait_regressor import TraitRegressor
lazy from .classical._xgboost import TfidfXGBClassifier
lazy from .meta._multitrait import MultiTraitWrapper
lazy from .neural._concat import TransformerConcatClassifier
lazy from .neural._hierarchical import HierarchicalGRUClassifier
lazy from .neural._lstm import LSTMClassifier
lazy from .neural._transformer_md import TransformerMDClassifier
lazy from .text._embedder import SubwordEmbedder
lazy from .text._normalizer import PostNormalizer
lazy from .text._post_encoder import PostEncoder
lazy from .text._type_masker import TypeMasker
lazy from .text._vectorizer import PostVectorizer

__version__ = "0.2.0"

# People tell skops to trust every name here, and a file must never get to call `load` or `save`.
__all__ = [
    "TRAITS",
    "TYPES",
    "BagOfWordsSGDClassifier",
    "HierarchicalGRUClassifier",
    "LSTMClassifier",
    "MBTIClassifier",
    "MultiTraitWrapper",
    "NaiveBayesClassifier",
    "PostEncoder",
    "PostNormalizer",
    "PostVectorizer",
    "SubwordEmbedder",
    "SubwordLogisticClassifier",
    "TfidfSVMClassifier",
    "TfidfXGBClassifier",
    "TraitRegressor",
    "TransformerConcatClassifier",
    "TransformerMDClassifier",
    "TypeMasker",
    "base",
    "datasets",
    "evaluation",
    "inspection",
    "metrics",
    "recipes",
]
