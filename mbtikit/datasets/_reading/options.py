"""The options of `load_users`, checked."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from mbtikit._core import rules
from mbtikit._core.mbti import TYPES
from mbtikit._core.messages import InputError
from mbtikit._core.users import is_frame

#: A column's name, or its position from 0.
ColumnKey = str | int
ColumnKeys = ColumnKey | Sequence[ColumnKey]


def _is_encoding(value: Any) -> bool:
    with suppress(LookupError, TypeError):
        return bool("a".encode(value))
    return False


def _are_columns(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(map(_COLUMN.accepts, value))


_FRAME = rules.Rule("a pandas or polars DataFrame", is_frame)
SOURCE = rules.instance_of("a file", str, os.PathLike) | _FRAME
_TEXT = rules.Rule("some text", lambda value: isinstance(value, str) and value != "")
_COLUMN = rules.instance_of("a column's name", str) | rules.integer(0)
_COLUMNS = _COLUMN | rules.Rule("a list of those", _are_columns)
_FOUR = rules.Rule("four columns", lambda value: _are_columns(value) and len(value) == 4)
_CHARACTER = rules.Rule("one character", lambda value: _TEXT.accepts(value) and len(value) == 1)
_LETTERS = rules.Rule("four letters, as in 'INTP'", lambda x: {*str(x).upper()} in map(set, TYPES))


@dataclass(frozen=True)
class Options:
    posts_column: Annotated[ColumnKeys, _COLUMNS] = "auto"
    type_column: Annotated[ColumnKeys, _COLUMN | _FOUR] | None = "auto"
    label_column: Annotated[ColumnKeys, _COLUMNS] | None = None
    labels: Annotated[object, SOURCE] | None = None
    id_column: Annotated[ColumnKey, _COLUMN] | None = "auto"
    one_user: bool = False
    one_means: Annotated[str, _LETTERS] | None = None
    post_separator: Annotated[str, _TEXT] | None = None
    header: Literal["auto"] | rules.PositiveInt | None = "auto"
    separator: Annotated[str, _CHARACTER] | None = None
    quoted: bool | Literal["auto"] = "auto"
    encoding: Annotated[str, rules.Rule("an encoding", _is_encoding)] | None = None
    sheet: Annotated[str, _TEXT] | None = None

    def __post_init__(self) -> None:
        for name, rule in rules.rules_of(Options).items():
            if not rule.accepts(value := getattr(self, name)):
                cure = f"{{}} takes {rule.description}."
                raise InputError(f"{value!r:.60} is not valid:", cure, name)
        if self.label_column is not None and self.type_column not in ("auto", None):
            raise InputError("", "Pass {} or {}, not both.", "type_column", "label_column")

    @property
    def named(self) -> list[str]:
        """The names of the columns that the caller gave."""
        given = self.posts_column, self.type_column, self.label_column, self.id_column
        keys = (key for some in given for key in listed(some))
        return [key for key in keys if isinstance(key, str) and key != "auto"]


def listed(keys: Any) -> list[ColumnKey]:
    return [] if keys is None else list(keys) if isinstance(keys, list | tuple) else [keys]
