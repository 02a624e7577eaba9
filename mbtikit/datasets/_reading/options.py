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
from mbtikit._core.mbti import TYPES
from mbtikit._core.users import is_frame

#: A column's name, or its position from 0.
ColumnKey = str | int
ColumnKeys = ColumnKey | Sequence[ColumnKey]


def _is_encoding(value: Any) -> bool:
    with suppress(LookupError, TypeError):
        return bool(codecs.lookup(value))
    return False


def _are_columns(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(map(_COLUMN.accepts, value))


SOURCE = rules.instance_of("a file", str, os.PathLike) | rules.Rule(
    "a pandas or polars DataFrame", is_frame
)
_TEXT = rules.Rule("some text", lambda value: isinstance(value, str) and value != "")
_COLUMN = rules.instance_of("a column's name", str) | rules.integer(0)
_COLUMNS = _COLUMN | rules.Rule("a list of those", _are_columns)
_FOUR = rules.Rule("four columns", lambda value: _are_columns(value) and len(value) == 4)
_CHARACTER = rules.Rule("one character", lambda value: _TEXT.accepts(value) and len(value) == 1)
_LETTERS = rules.Rule("four letters, as in 'INTP'", lambda x: {*str(x).upper()} in map(set, TYPES))
_RULES = {
    "posts_column": _COLUMNS,
    "type_column": _COLUMN | _FOUR | rules.NONE,
    "label_column": _COLUMNS | rules.NONE,
    "labels": SOURCE | rules.NONE,
    "id_column": _COLUMN | rules.NONE,
    "one_user": rules.BOOLEAN,
    "one_means": _LETTERS | rules.NONE,
    "post_separator": _TEXT | rules.NONE,
    "header": rules.one_of("auto", None) | rules.integer(1),
    "separator": _CHARACTER | rules.NONE,
    "quoted": rules.BOOLEAN | rules.one_of("auto"),
    "encoding": rules.Rule("an encoding's name", _is_encoding) | rules.NONE,
    "sheet": _TEXT | rules.NONE,
}


@dataclass(frozen=True)
class Options:
    posts_column: ColumnKeys = "auto"
    type_column: ColumnKeys | None = "auto"
    label_column: ColumnKeys | None = None
    labels: object = None
    id_column: ColumnKey | None = "auto"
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
                cure = f"{{}} takes {rule.description}."
                raise InputError(f"{value!r:.60} is not valid:", cure, name)
        if self.label_column is not None and self.type_column not in ("auto", None):
            raise InputError("", "Pass {} or {}, not both.", "type_column", "label_column")

    @property
    def named(self) -> list[str]:
        """The names of the columns that the caller gave."""
        given = self.posts_column, self.type_column, self.label_column, self.id_column
        return [
            key for keys in given for key in listed(keys) if isinstance(key, str) and key != "auto"
        ]


def listed(keys: Any) -> list[ColumnKey]:
    return [] if keys is None else list(keys) if isinstance(keys, list | tuple) else [keys]
