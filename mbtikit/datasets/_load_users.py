from __future__ import annotations

import codecs
import os
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from mbtikit._core import rules
from mbtikit._core.ragged import offsets_of
from mbtikit._core.target import TRAITS
from mbtikit._core.users import is_frame, split_into_posts
from mbtikit.datasets._cells import read_texts, read_types
from mbtikit.datasets._formats import read_table
from mbtikit.datasets._roles import find_roles
from mbtikit.datasets._table import Options, Table


def _is_encoding(value: Any) -> bool:
    try:
        return bool(codecs.lookup(value))
    except (LookupError, TypeError):
        return False


_TEXT = rules.Rule("some text", lambda value: isinstance(value, str) and value != "")
_COLUMN = rules.instance_of("a column's name", str) | rules.integer(0)
_RULES = {
    "source": rules.instance_of("a file", str, os.PathLike)
    | rules.Rule("a pandas or polars DataFrame", is_frame),
    "posts_column": _COLUMN,
    "type_column": _COLUMN
    | rules.NONE
    | rules.Rule(
        "four columns",
        lambda v: isinstance(v, list | tuple) and len(v) == 4 and all(map(_COLUMN.accepts, v)),
    ),
    "id_column": _COLUMN | rules.NONE,
    "one_means": rules.NONE
    | rules.Rule(
        "a letter of each trait, such as 'INTP'",
        lambda v: (
            isinstance(v, str) and len(v) == 4 and all(set(t) & set(v.upper()) for t in TRAITS)
        ),
    ),
    "post_separator": _TEXT | rules.NONE,
    "header": rules.one_of("auto", None) | rules.integer(1),
    "separator": rules.Rule("one character", lambda v: _TEXT.accepts(v) and len(v) == 1)
    | rules.NONE,
    "quoted": rules.BOOLEAN | rules.one_of("auto"),
    "encoding": rules.Rule("an encoding's name", _is_encoding) | rules.NONE,
    "sheet": _TEXT | rules.NONE,
}


def load_users(
    source: Any,
    *,
    posts_column: str | int = "auto",
    type_column: str | int | Sequence[str | int] | None = "auto",
    id_column: str | int | None = "auto",
    one_means: str | None = None,
    post_separator: str | None = None,
    header: int | str | None = "auto",
    separator: str | None = None,
    quoted: bool | str = "auto",
    encoding: str | None = None,
    sheet: str | None = None,
    return_X_y: bool = False,
) -> Any:
    """Read users, and their types if there are any, from a file or a DataFrame.

    A row is a user, or one of an author's posts. The layout is guessed, and each option overrides
    one guess. Whatever is ambiguous or broken is refused, with its line.

    Parameters
    ----------
    source : str, path-like or DataFrame
        CSV or TSV, JSON Lines or a JSON array, Parquet, or xlsx (with the `data` extra). A file
        may be compressed as .zip, .gz, .bz2 or .xz.
    posts_column : str or int, default="auto"
        The column of text, or of lists of text: its name, or its position from 0.
    type_column : str, int, four of those, or None, default="auto"
        The column of types, or the columns of E/I, S/N, T/F and J/P. None reads no labels.
    id_column : str, int or None, default="auto"
        Rows with the same value here are one user. None makes each row a user.
    one_means : str or None, default=None
        For trait columns of 0 and 1, the letters that 1 stands for, such as "INTP".
    post_separator : str or None, default=None
        What stands between posts, besides ``|||``. None finds ``[SEP]`` and printed lists, and
        removes the single quotes that Kaggle's export puts around a user.
    header : int, "auto" or None, default="auto"
        The header's line, counted from 1; rows above it are skipped. None means no header.
    separator : str or None, default=None
        What stands between cells. None finds a comma, tab, semicolon or pipe.
    quoted : bool or "auto", default="auto"
        False takes double quotes as plain text. "auto" is True, but refuses a quoted cell that
        seems to hold other users' rows.
    encoding : str or None, default=None
        None finds UTF-8, UTF-16 or Windows-1252.
    sheet : str or None, default=None
        A workbook's sheet. None takes the only one that holds users.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    users : Bunch
        `data` (a list of posts for each user), `target` (an array of types, or None) and `ids`
        (the authors, or else the users' positions from 0, as text).

    Examples
    --------
    >>> import pandas as pd
    >>> rows = {"author": ["007", "007"], "MBTI": ["infp-T", "INFP"], "body": ["Rain.", "NA"]}
    >>> load_users(pd.DataFrame(rows))
    {'data': [['Rain.', 'NA']], 'target': array(['INFP'], dtype='<U4'), 'ids': ['007']}
    """
    arguments = locals()
    for name, rule in _RULES.items():
        rule.check(name, arguments[name])
    given = [posts_column, id_column, *np.ravel(np.array(type_column, object))]
    named = [name for name in given if isinstance(name, str) and name != "auto"]
    table = read_table(source, Options(header, named, separator, quoted, encoding, sheet))
    if not table.places:
        raise ValueError(f"{table.source} has a header but no users.")
    if header is None and len(table.columns) == 1 and posts_column == "auto":
        posts_column = 0
    roles = find_roles(table, posts_column, type_column, id_column)
    types = read_types(table, roles.labels, one_means) if roles.labels else None
    ids, author = _authors(table, roles.author)
    one_a_row = 2 * len(ids) <= len(author)
    texts, sizes = read_texts(table, roles.posts, post_separator, one_a_row=one_a_row)
    posts = _posts_of_each(table, ids, np.repeat(author, sizes), texts)
    target = None if types is None else _type_of_each(table, ids, author, types)
    return (posts, target) if return_X_y else Bunch(data=posts, target=target, ids=ids)


def _authors(table: Table, column: int | None) -> tuple[list[str], np.ndarray]:
    """Return the distinct ids, and each row's position among them."""
    if column is None:
        return list(map(str, range(len(table.places)))), np.arange(len(table.places))
    if nested := set(map(type, table.columns[column])) & {dict, list}:
        table.refuse(0, f"an author is a {nested.pop().__name__}. Pass another id_column=.")
    names = list(map(str.strip, table.texts(column)))
    positions = {name: position for position, name in enumerate(dict.fromkeys(names))}
    author = np.fromiter(map(positions.__getitem__, names), np.int64)
    if "" in positions:
        table.refuse(names.index(""), "the author is empty. Fill it in, or pass id_column=None.")
    return list(positions), author


def _posts_of_each(
    table: Table, ids: list[str], owners: np.ndarray, texts: Sequence[str]
) -> list[list[str]]:
    if (np.diff(owners) < 0).any():
        texts = list(map(texts.__getitem__, np.argsort(owners, kind="stable").tolist()))
    bounds = pairwise(offsets_of(np.bincount(owners, minlength=len(ids))).tolist())
    return [
        split_into_posts(texts[start:stop], f"{table.source}: user {name!r}", keep_pipes=True)
        for name, (start, stop) in zip(ids, bounds, strict=True)
    ]


def _type_of_each(
    table: Table, ids: list[str], author: np.ndarray, by_row: np.ndarray
) -> np.ndarray:
    types = by_row[np.unique(author, return_index=True)[1]]
    if (changed := by_row != types[author]).any():
        row = int(changed.argmax())
        table.refuse(
            row,
            f"author {ids[author[row]]!r} is {by_row[row]} here but {types[author[row]]} earlier. "
            "Give each author one type, or pass id_column= if this column is not the authors.",
        )
    return types
