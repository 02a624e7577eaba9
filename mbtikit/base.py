"""What a new method subclasses. The page on development shows how."""

from mbtikit._core.classifier import LabelClassifierMixin, TraitClassifierMixin
from mbtikit._core.estimator import Estimator, parameters
from mbtikit.classical._base import FeatureClassifier
from mbtikit.classical._linear import LinearClassifier, LinearHead, LinearModelMixin
from mbtikit.neural._base import NeuralClassifier
from mbtikit.neural._pretrained import PretrainedClassifier
from mbtikit.text._base import FeatureExtractor, TextModelMixin

__all__ = [
    "Estimator",
    "FeatureClassifier",
    "FeatureExtractor",
    "LabelClassifierMixin",
    "LinearClassifier",
    "LinearHead",
    "LinearModelMixin",
    "NeuralClassifier",
    "PretrainedClassifier",
    "TextModelMixin",
    "TraitClassifierMixin",
    "parameters",
]
