"""The `class_weight` parameter, for each trait of a target."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal

import numpy as np

from mbtikit._core.rules import POSITIVE
from mbtikit._core.target import Target

ClassWeight = Literal["auto", "balanced"] | Mapping[Any, float] | list[Mapping[Any, float]] | None
#: The same for one trait; a dict is keyed by position among the trait's answers.
TraitWeight = Literal["auto", "balanced"] | dict[int, float] | None

# Log-odds too small to show, which still break a tie in favour of the commoner answer.
_TIE_BREAK = 1e-8
_RAREST_SHARE = 1e-9


def weights_by_trait(class_weight: ClassWeight, target: Target) -> list[TraitWeight]:
    """Key a dict of answers, or a list with a dict for each trait, by the answers' positions."""
    if not isinstance(class_weight, Mapping | list):
        return [class_weight] * len(target.names)
    target.require_known_answers()
    if isinstance(class_weight, Mapping):
        weights = _checked(class_weight, target, target.answers)
        return [_by_position(weights, answers) for answers in target.answers]
    if len(class_weight) != len(target.names) or not all(
        isinstance(w, Mapping) for w in class_weight
    ):
        raise ValueError(
            f"class_weight, as a list, needs a dict for each of {target.names}; got {class_weight}."
        )
    return [
        _by_position(_checked(weights, target, [answers]), answers)
        for weights, answers in zip(class_weight, target.answers, strict=True)
    ]


def prior_log_odds(class_weight: ClassWeight, target: Target, weights: np.ndarray) -> np.ndarray:
    """Return the log-odds of each of ``target.columns()`` before any text is read."""
    priors = []
    by_trait = zip(weights_by_trait(class_weight, target), target.answers, strict=True)
    for (given, answers), codes in zip(by_trait, target.matrix.T, strict=True):
        shares = np.bincount(codes, weights, len(answers)) / weights.sum()
        logs = np.log(np.maximum(shares, _RAREST_SHARE))
        if isinstance(given, str):
            logs *= _TIE_BREAK
        elif given:
            logs += np.log([given[position] for position in range(len(answers))])
        priors.append(np.diff(logs) if len(answers) == 2 else logs)
    return np.concatenate(priors)


def _checked(
    weights: Mapping[Any, float], target: Target, answers: list[np.ndarray]
) -> Mapping[Hashable, float]:
    for label, weight in weights.items():
        POSITIVE.check(f"class_weight[{label!r}]", weight)
    if target.kind == "types":
        weights = {str(letter).upper(): weight for letter, weight in weights.items()}
    known = dict.fromkeys(answer for each in answers for answer in each.tolist())
    # As in scikit-learn, a fold may lack a weighted class if it has a weight for all the others.
    lacks_class = target.kind == "labels" and known.keys() <= weights.keys()
    if (unknown := [label for label in weights if label not in known]) and not lacks_class:
        kind = "trait letters" if target.kind == "types" else "labels"
        raise ValueError(f"class_weight names {unknown}, but the {kind} are {list(known)}.")
    return weights


def _by_position(weights: Mapping[Hashable, float], answers: np.ndarray) -> dict[int, float]:
    return {position: weights.get(answer, 1.0) for position, answer in enumerate(answers.tolist())}
