"""The options of `load_users`, checked."""

from __future__ import annotations

import codecs
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from mbtikit._core import rules
from mbtikit._core.input_error import InputError
from mbtikit._core.mbti import TRAITS
from mbtikit._core.users import is_frame

#: A column's name, or its position from 0.
Column = str | int


def _is_encoding(value: Any) -> bool:
    with suppress(LookupError, TypeError):
        return bool(codecs.lookup(value))
    return False


def _are_columns(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(map(_COLUMN.accepts, value))


def _has_each_trait(value: object) -> bool:
    letters = value.upper() if isinstance(value, str) else ""
    return len(letters) == len(TRAITS) and all(set(trait) & set(letters) for trait in TRAITS)


SOURCE = rules.instance_of("a file", str, os.PathLike) | rules.Rule(
    "a pandas or polars DataFrame", is_frame
)
_TEXT = rules.Rule("some text", lambda value: isinstance(value, str) and value != "")
_COLUMN = rules.instance_of("a column's name", str) | rules.integer(0)
_COLUMNS = _COLUMN | rules.Rule("a list of those", _are_columns)
_FOUR = rules.Rule("four columns", lambda value: _are_columns(value) and len(value) == 4)
_CHARACTER = rules.Rule("one character", lambda value: _TEXT.accepts(value) and len(value) == 1)
_RULES = {
    "posts_column": _COLUMNS,
    "type_column": _COLUMN | _FOUR | rules.NONE,
    "label_column": _COLUMNS | rules.NONE,
    "labels": SOURCE | rules.NONE,
    "id_column": _COLUMN | rules.NONE,
    "one_user": rules.BOOLEAN,
    "one_means": rules.Rule("a letter of each trait, as in 'INTP'", _has_each_trait) | rules.NONE,
    "post_separator": _TEXT | rules.NONE,
    "header": rules.one_of("auto", None) | rules.integer(1),
    "separator": _CHARACTER | rules.NONE,
    "quoted": rules.BOOLEAN | rules.one_of("auto"),
    "encoding": rules.Rule("an encoding's name", _is_encoding) | rules.NONE,
    "sheet": _TEXT | rules.NONE,
}


@dataclass(frozen=True)
class Options:
    posts_column: Column | Sequence[Column] = "auto"
    type_column: Column | Sequence[Column] | None = "auto"
    label_column: Column | Sequence[Column] | None = None
    labels: object = None
    id_column: Column | None = "auto"
    one_user: bool = False
    one_means: str | None = None
    post_separator: str | None = None
    header: int | Literal["auto"] | None = "auto"
    separator: str | None = None
    quoted: bool | Literal["auto"] = "auto"
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for name, rule in _RULES.items():
            if not rule.accepts(value := getattr(self, name)):
                raise InputError(
                    f"{value!r:.60} is not valid:", f"{{}} takes {rule.description}.", name
                )
        if self.label_column is not None and self.type_column not in ("auto", None):
            raise InputError("", "Pass {} or {}, not both.", "type_column", "label_column")

    @property
    def named(self) -> list[str]:
        """The names of the columns that the caller gave."""
        given = self.posts_column, self.type_column, self.label_column, self.id_column
        columns = (
            c for some in given for c in (some if isinstance(some, list | tuple) else [some])
        )
        return [column for column in columns if isinstance(column, str) and column != "auto"]
