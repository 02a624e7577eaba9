"""The options of `load_users`, checked."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, get_args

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
    type_column: Annotated[ColumnKeys | None, _COLUMN | _FOUR | rules.NONE] = "auto"
    label_column: Annotated[ColumnKeys | None, _COLUMNS | rules.NONE] = None
    labels: Annotated[object, SOURCE | rules.NONE] = None
    id_column: Annotated[ColumnKey | None, _COLUMN | rules.NONE] = "auto"
    one_user: Annotated[bool, rules.BOOLEAN] = False
    one_means: Annotated[str | None, _LETTERS | rules.NONE] = None
    post_separator: Annotated[str | None, _TEXT | rules.NONE] = None
    header: Annotated[int | str | None, rules.one_of("auto", None) | rules.integer(1)] = "auto"
    separator: Annotated[str | None, _CHARACTER | rules.NONE] = None
    quoted: Annotated[bool | str, rules.BOOLEAN | rules.one_of("auto")] = "auto"
    encoding: Annotated[str | None, rules.Rule("an encoding", _is_encoding) | rules.NONE] = None
    sheet: Annotated[str | None, _TEXT | rules.NONE] = None

    def __post_init__(self) -> None:
        for name, hint in Options.__annotations__.items():
            if not (rule := get_args(hint)[1]).accepts(value := getattr(self, name)):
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
