"""scikit-learn estimators that predict a person's MBTI type from their posts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mbtikit import datasets, evaluation, inspection, metrics, recipes
    from mbtikit._core.mbti import TRAITS, TYPES
    from mbtikit.classical._mbti import MBTIClassifier
    from mbtikit.classical._naive_bayes import NaiveBayesClassifier
    from mbtikit.classical._sgd import BagOfWordsSGDClassifier
    from mbtikit.classical._subword_logistic import SubwordLogisticClassifier
    from mbtikit.classical._svm import TfidfSVMClassifier
    from mbtikit.classical._trait_regressor import TraitRegressor
    from mbtikit.classical._xgboost import TfidfXGBClassifier
    from mbtikit.meta._multitrait import MultiTraitWrapper
    from mbtikit.neural._concat import TransformerConcatClassifier
    from mbtikit.neural._hierarchical import HierarchicalGRUClassifier
    from mbtikit.neural._lstm import LSTMClassifier
    from mbtikit.neural._post_encoder import PostEncoder
    from mbtikit.neural._transformer_md import TransformerMDClassifier
    from mbtikit.text._embedder import SubwordEmbedder
    from mbtikit.text._normalizer import PostNormalizer
    from mbtikit.text._type_masker import TypeMasker
    from mbtikit.text._vectorizer import PostVectorizer

__version__ = "0.1.0"

# Names load on first use, so that `mbtikit --help` need not wait for scikit-learn.
_MODULES = ("datasets", "evaluation", "inspection", "metrics", "recipes")
_HOMES = {
    "BagOfWordsSGDClassifier": "classical._sgd",
    "HierarchicalGRUClassifier": "neural._hierarchical",
    "LSTMClassifier": "neural._lstm",
    "MBTIClassifier": "classical._mbti",
    "MultiTraitWrapper": "meta._multitrait",
    "NaiveBayesClassifier": "classical._naive_bayes",
    "PostEncoder": "neural._post_encoder",
    "PostNormalizer": "text._normalizer",
    "PostVectorizer": "text._vectorizer",
    "SubwordEmbedder": "text._embedder",
    "SubwordLogisticClassifier": "classical._subword_logistic",
    "TRAITS": "_core.mbti",
    "TYPES": "_core.mbti",
    "TfidfSVMClassifier": "classical._svm",
    "TfidfXGBClassifier": "classical._xgboost",
    "TraitRegressor": "classical._trait_regressor",
    "TransformerConcatClassifier": "neural._concat",
    "TransformerMDClassifier": "neural._transformer_md",
    "TypeMasker": "text._type_masker",
}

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
    "datasets",
    "evaluation",
    "inspection",
    "metrics",
    "recipes",
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"mbtikit.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'mbtikit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"mbtikit.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
