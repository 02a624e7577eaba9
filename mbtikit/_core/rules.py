"""Rules for constructor arguments, which `fit` checks."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rule:
    """What a parameter may be, in words and as a test. ``a | b`` accepts either."""

    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )

    def check(self, name: str, value: Any) -> None:
        if not self.accepts(value):
            raise ValueError(f"{name} must be {self.description}; got {value!r}.")


def one_of(*options: str | None) -> Rule:
    return Rule(
        " or ".join(map(repr, options)),
        lambda value: isinstance(value, str | None) and value in options,
    )


def instance_of(description: str, *classes: type) -> Rule:
    return Rule(description, lambda value: isinstance(value, classes))


def integer(least: int) -> Rule:
    return Rule(
        f"an integer of at least {least}",
        lambda value: _is_number(value, Integral) and value >= least,
    )


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)  # type: ignore[arg-type]


def _is_range(value: Any) -> bool:
    pair = isinstance(value, tuple | list) and len(value) == 2
    return pair and all(map(integer(1).accepts, value)) and value[0] <= value[1]


NONE = one_of(None)
RANGE = Rule("(shortest, longest) with 1 <= shortest <= longest", _is_range)
BOOLEAN = instance_of("True or False", bool, np.bool_)
POSITIVE = Rule("a positive number", lambda value: _is_number(value) and value > 0)
NON_NEGATIVE = Rule("a number of at least 0", lambda value: _is_number(value) and value >= 0)
FRACTION = Rule("at least 0 and below 1", lambda value: _is_number(value) and 0 <= value < 1)
SHARE = Rule("from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1)
CLASS_WEIGHT = one_of("auto", "balanced", None) | instance_of(
    "a dict, or a list of them", Mapping, list
)
N_JOBS = Rule("a non-zero integer", lambda v: _is_number(v, Integral) and v != 0) | NONE
RANDOM_STATE = integer(0) | instance_of("a RandomState", np.random.RandomState) | NONE
VERBOSE = integer(0) | BOOLEAN
