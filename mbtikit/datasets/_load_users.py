"""Load users from a file of one's own, or from Kaggle."""

import os
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from mbtikit._core.messages import require
from mbtikit.datasets._reading.formats import read_table
from mbtikit.datasets._reading.options import SOURCE, ColumnKey, ColumnKeys, Options
from mbtikit.datasets._users import loader, users_of

_DATASET, _FILE = "datasnaek/mbti-type", "mbti_1.csv"


@loader
def load_users(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    posts_column: ColumnKeys = "auto",
    type_column: ColumnKeys | None = "auto",
    label_column: ColumnKeys | None = None,
    labels: str | os.PathLike[str] | pd.DataFrame | None = None,
    id_column: ColumnKey | None = "auto",
    one_user: bool = False,
    one_means: str | None = None,
    post_separator: str | None = None,
    header: int | Literal["auto"] | None = "auto",
    separator: str | None = None,
    quoted: bool | Literal["auto"] = "auto",
    encoding: str | None = None,
    sheet: str | None = None,
    return_X_y: bool = False,
) -> Any:
    """Read users, and any labels, from a file, a folder or a DataFrame.

    A row is a user, or one of an author's posts. Only what is certain is guessed. Whatever is
    ambiguous or broken is refused, with its line and the option that settles it.

    Parameters
    ----------
    source : str, path-like or DataFrame
        CSV or TSV, JSON Lines or a JSON array, Parquet, or xlsx (with the `data` extra). A file
        may be compressed as .zip, .gz, .bz2, .xz or .zst. A .txt or .md file is one user, whose
        paragraphs are posts; a folder of them is a user for each file.
    posts_column : str, int or a list of those, default="auto"
        The columns of text. A column is a name, a position from 0, or a dotted path into objects.
    type_column : str, int, four of those, or None, default="auto"
        The column of types, or the columns of E/I, S/N, T/F and J/P. None reads no labels.
    label_column : str, int, a list of those, or None, default=None
        Columns of any classes or numbers, read in place of types.
    labels : str, path-like, DataFrame or None, default=None
        A second table that holds the labels, joined by author.
    id_column : str, int or None, default="auto"
        Rows with the same value here are one user. None makes each row a user.
    one_user : bool, default=False
        Make all rows one user.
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
        That of a file which is not UTF-8 and has no byte-order mark, such as "cp1252".
    sheet : str or None, default=None
        A workbook's sheet. None takes the only one that holds users.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    users : Bunch
        `data` (a list of posts for each user), `target` (an array, a DataFrame for several label
        columns, or None) and `ids` (the authors, or else positions from 0, as text).

    Examples
    --------
    >>> import pandas as pd
    >>> rows = {"author": ["007", "007"], "MBTI": ["infp-T", "INFP"], "body": ["Rain.", "NA"]}
    >>> load_users(pd.DataFrame(rows))
    1 user, 2 posts; posts: 'body'; authors: 'author'; labels: 'MBTI'
    """
    given = {name: x for name, x in locals().items() if name not in ("source", "return_X_y")}
    SOURCE.check("source", source)
    options = Options(**given)
    users = users_of(read_table(source, options), options)
    return (users.data, users.target) if return_X_y else users


@loader
def fetch_kaggle_mbti(*, return_X_y: bool = False) -> Any:
    """Download Kaggle's `datasnaek/mbti-type`, 8,675 forum users, and load it.

    Needs the `data` extra. kagglehub keeps the download in its cache (`KAGGLEHUB_CACHE`).

    Parameters
    ----------
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of the Bunch of `load_users`.
    """
    kagglehub = require("kagglehub", "data")
    try:
        # With the version named, a cached copy needs no network.
        folder = kagglehub.dataset_download(f"{_DATASET}/versions/1")
    except OSError as error:
        raise OSError(
            f"{_DATASET} could not be downloaded. Check the network, or fetch it from "
            f"https://www.kaggle.com/datasets/{_DATASET} and pass the zip to load_users. "
            f"Cause: {error}"
        ) from error
    return load_users(Path(folder, _FILE), return_X_y=return_X_y)
