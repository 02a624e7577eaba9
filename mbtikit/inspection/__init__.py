"""See why a model answered as it did. The plots need the `plot` extra."""

from mbtikit.inspection._explain import explain
from mbtikit.inspection._explanation import Explanation
from mbtikit.inspection._model_plots import PostLinksDisplay, TrainingCurveDisplay, TraitDisplay
from mbtikit.inspection._score_plots import (
    ComparisonDisplay,
    TraitCalibrationDisplay,
    TraitConfusionDisplay,
)
from mbtikit.inspection._top_terms import top_terms
from mbtikit.inspection._trait_probabilities import trait_probabilities

__all__ = [
    "ComparisonDisplay",
    "Explanation",
    "PostLinksDisplay",
    "TrainingCurveDisplay",
    "TraitCalibrationDisplay",
    "TraitConfusionDisplay",
    "TraitDisplay",
    "explain",
    "top_terms",
    "trait_probabilities",
]
