"""scikit-learn estimators that predict a person's MBTI type from their posts."""

from mbtikit import datasets, metrics
from mbtikit._labels import TRAITS, TYPES
from mbtikit.neural._transformer_md import TransformerMDClassifier
from mbtikit.text._type_masker import TypeMasker

__version__ = "0.1.0"

__all__ = [
    "TRAITS",
    "TYPES",
    "TransformerMDClassifier",
    "TypeMasker",
    "datasets",
    "metrics",
]
