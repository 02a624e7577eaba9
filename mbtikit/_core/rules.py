"""What a parameter may be. Its annotation says so, and `fit` checks it."""

import functools
import math
import operator
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from numbers import Integral, Real
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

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
    return _number(f"an integer of at least {least}", lambda value: value >= least, Integral)


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)  # type: ignore[arg-type]


def _is_range(value: Any) -> bool:
    pair = isinstance(value, tuple | list) and len(value) == 2
    return pair and all(map(integer(1).accepts, value)) and value[0] <= value[1]


def _number(description: str, accepts: Callable[[Any], bool], kind: type = Real) -> Rule:
    return Rule(description, lambda value: _is_number(value, kind) and accepts(value))


def _is_device(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value))


NONE = one_of(None)
BOOLEAN = instance_of("True or False", bool, np.bool_)
POSITIVE = _number("a positive number", lambda value: value > 0)
FRACTION = _number("at least 0 and below 1", lambda value: 0 <= value < 1)
SHARE = _number("from 0 to 1", lambda value: 0 <= value <= 1)
RANDOM_STATE = integer(0) | instance_of("a RandomState", np.random.RandomState) | NONE
_RULES_OF_CLASSES = {
    type(None): NONE,
    bool: BOOLEAN,
    int: _number("an integer", lambda value: True, Integral),
    float: _number("a number", lambda value: True),
    str: instance_of("a string", str),
}

type PositiveInt = Annotated[int, integer(1)]
type NonNegativeInt = Annotated[int, integer(0)]
type PositiveFloat = Annotated[float, POSITIVE]
type NonNegativeFloat = Annotated[float, _number("a number of at least 0", lambda v: v >= 0)]
type Fraction = Annotated[float, FRACTION]
type Range = Annotated[tuple[int, int], Rule("(least, most) with 1 <= least <= most", _is_range)]
type FilePath = Annotated[str | os.PathLike[str], instance_of("a name or a path", str, os.PathLike)]
type RandomState = Annotated[int | np.random.RandomState | None, RANDOM_STATE]
type NJobs = Annotated[int, _number("a non-zero integer", bool, Integral)] | None
type Verbose = NonNegativeInt | bool
type Device = Annotated[str, Rule("'auto', 'cpu', 'mps', 'cuda' or 'cuda:N'", _is_device)]
type Precision = Literal["auto", "float32", "bfloat16"]


def rule_of(annotation: Any) -> Rule:
    """Return the rule that an annotation carries, or else the one that its type implies."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return rule_of(annotation.__value__)
    if origin is Annotated and isinstance(arguments[-1], Rule):
        return arguments[-1]
    if origin is Union:
        return functools.reduce(operator.or_, map(rule_of, arguments))
    if origin is Literal:
        return one_of(*arguments)
    if origin in (Any, Annotated) or not isinstance(origin, type):
        return Rule("anything", lambda value: True)
    return _RULES_OF_CLASSES.get(origin) or instance_of(f"a {origin.__name__}", origin)


@functools.cache
def rules_of(cls: type) -> dict[str, Rule]:
    """Return the rule of each of a dataclass's fields."""
    return {field.name: rule_of(field.type) for field in fields(cls)} if is_dataclass(cls) else {}
