"""scikit-learn estimators that predict a person's MBTI type from their posts."""

from mbtikit import datasets, evaluation, inspection, metrics, recipes
from mbtikit._labels import TRAITS, TYPES
from mbtikit._multitrait import MultiTraitWrapper
from mbtikit._recommended import MBTIClassifier
from mbtikit.classical._naive_bayes import NaiveBayesClassifier
from mbtikit.classical._sgd import BagOfWordsSGDClassifier
from mbtikit.classical._subword_logistic import SubwordLogisticClassifier
from mbtikit.classical._svm import TfidfSVMClassifier
from mbtikit.classical._xgboost import TfidfXGBClassifier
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
    "TransformerConcatClassifier",
    "TransformerMDClassifier",
    "TypeMasker",
    "datasets",
    "evaluation",
    "inspection",
    "metrics",
    "recipes",
]
