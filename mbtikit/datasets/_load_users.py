"""Read labelled users from a CSV file."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from mbtikit._labels import normalize_type
from mbtikit._users import POST_SEPARATOR

_LAYOUTS = "'type,posts' (one user a row) or 'author,type,text' (one post a row)"


def load_users(path: str | os.PathLike[str], *, return_X_y: bool = False) -> Any:
    """Read users and their types from a UTF-8 CSV file, compressed or not.

    The header is ``type,posts``, for one user a row with ``|||`` between posts, or
    ``author,type,text``, for one post a row. Types may have any case, spaces around them and
    an -A or -T suffix.

    Parameters
    ----------
    path : str or path-like
        The file.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    users : Bunch
        `data` (a list of posts for each user), `target` (an array of types) and `ids` (the
        authors, or else the users' positions, as text).
    """
    table = _read_table(path)
    if {"author", "type", "text"} <= set(table):
        ids, posts, types = _from_posts(table, path)
    elif {"type", "posts"} <= set(table) and "author" not in table:
        ids = [str(position) for position in range(len(table))]
        posts, types = [_split(_unwrap(cell)) for cell in table["posts"]], _types(table, path)
    else:
        raise ValueError(f"{path} has the columns {list(table)}; expected {_LAYOUTS}.")
    if not posts:
        raise ValueError(f"{path} has a header but no users.")
    return (posts, types) if return_X_y else Bunch(data=posts, target=types, ids=ids)


def _read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Return the rows as text, indexed by their row number in a spreadsheet."""
    try:
        # With the header read as a row, pandas refuses a longer row instead of shifting it.
        rows = pd.read_csv(path, header=None, dtype=object, na_filter=False, skip_blank_lines=False)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except pd.errors.EmptyDataError:
        raise ValueError(f"{path} is empty.") from None
    except pd.errors.ParserError as error:
        raise ValueError(
            f"{path} is not a CSV file of {_LAYOUTS}: {str(error).strip()}. Text that holds "
            "commas must be in double quotes."
        ) from None
    rows.index += 1
    names = [name.strip().lower() for name in rows.iloc[0]]
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise ValueError(f"{path} has more than one column named {sorted(repeated)}.")
    table = rows.iloc[1:].set_axis(names, axis=1)
    return table[(table != "").any(axis=1)]


def _types(table: pd.DataFrame, path: str | os.PathLike[str]) -> np.ndarray:
    codes, spellings = pd.factorize(table["type"])
    types = [normalize_type(spelling) for spelling in spellings]
    if None in types:
        wrong = types.index(None)
        raise ValueError(
            f"{path}, row {table.index[np.argmax(codes == wrong)]}: {spellings[wrong]!r} is not "
            "one of the 16 types. Correct or remove that row."
        )
    return np.array(types, dtype="U4")[codes]


def _from_posts(
    table: pd.DataFrame, path: str | os.PathLike[str]
) -> tuple[list[str], list[list[str]], np.ndarray]:
    row_types, names = _types(table, path), table["author"].str.strip()
    if (nameless := names == "").any():
        raise ValueError(f"{path}, row {nameless.idxmax()}: the author is empty.")
    author, ids = pd.factorize(names)
    types = row_types[np.unique(author, return_index=True)[1]]
    if (changed := row_types != types[author]).any():
        row = changed.argmax()
        raise ValueError(
            f"{path}, row {table.index[row]}: author {ids[author[row]]!r} is "
            f"{row_types[row]} here but {types[author[row]]} earlier. Give each author one type."
        )
    posts: list[list[str]] = [[] for _ in ids]
    for owner, text in zip(author.tolist(), table["text"].tolist(), strict=True):
        posts[owner] += _split(text)
    return list(ids), posts, types


def _unwrap(cell: str) -> str:
    """Remove the single quotes that Kaggle's export puts around a user's posts."""
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == "'" else cell


def _split(cell: str) -> list[str]:
    return [post for part in cell.split(POST_SEPARATOR) if (post := part.strip())]
