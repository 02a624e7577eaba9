"""Split cells into posts and gather them by author; or make each post a user."""

import ast
import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core import limits
from mbtikit._core.ragged import bytes_of, flatten, offsets_of, owners_of, runs_within, text
from mbtikit._core.target import columns_of
from mbtikit._core.users import POST_GLUE, POST_SEPARATOR, posts_by_user, take_rows
from mbtikit.datasets._reading.table import Column, Table, text_array

_BYTES_PER_BATCH = 2**20
_SEP_TOKEN = "[SEP]"
_LITERAL = r""" '(?:[^'\\\n]|\\.)*+' | "(?:[^"\\\n]|\\.)*+" """
_ITEM = rf"{_LITERAL} | np\.str_\( (?:{_LITERAL}) \) | None | nan | NaN | null"
_PRINTED_LIST = re.compile(rf"[\[(] \s*+ (?: (?:{_ITEM}) [,\s]*+ )*+ [\])]", re.VERBOSE)


def split_posts(X: Any, y: Any) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Make each post a user of its own, for the task of predicting from one post.

    Pass `groups` to the splitter and to `fit`. Without it, a model is tested on authors that it
    trained on, and scores too well.

    Parameters
    ----------
    X : sequence of users
        The users.
    y : array-like of shape (n_users,)
        Their labels.

    Returns
    -------
    posts : list of str
        Every post that is not blank.
    labels : ndarray of shape (n_posts,)
        The label of each post's author.
    groups : ndarray of shape (n_posts,)
        The author's position in X.

    Examples
    --------
    >>> split_posts(["a|||b", ["c"]], ["INFP", "ESTJ"])
    (['a', 'b', 'c'], array(['INFP', 'INFP', 'ESTJ'], dtype='<U4'), array([0, 0, 1]))
    """
    users, columns = list(posts_by_user(X)), columns_of(y)
    labels = y if len(columns.values) > 1 else columns.values[0]
    if len(labels) != len(users):
        raise ValueError(f"X has {len(users)} users, but y has {len(labels)} labels.")
    groups = owners_of(np.fromiter(map(len, users), np.int64))
    return list(chain.from_iterable(users)), take_rows(labels, groups), groups


def read_posts(
    table: Table, columns: list[Column], ids: list[str], owners: np.ndarray, separator: str | None
) -> list[list[str]]:
    """Return each user's posts. Row ``i`` of the table belongs to ``ids[owners[i]]``."""

    def check(sizes: np.ndarray, first: int, most: int, unit: str) -> None:
        user = f"{table.source}: user {ids[first + sizes.argmax()][:40]!r}"
        limits.check_user_size(user, int(sizes.max()), most, unit)

    def size_of_each(measure: Callable[..., pa.ChunkedArray]) -> np.ndarray:
        return np.bincount(owners, sum(measure(c.cells).to_numpy() for c in columns)).astype(int)

    if (n_bytes := size_of_each(pc.binary_length)).max() > limits.MOST_CHARACTERS_PER_USER:
        check(size_of_each(pc.utf8_length), 0, limits.MOST_CHARACTERS_PER_USER, "characters")
    are_users = 2 * len(ids) > len(owners) and len(columns) == 1
    cells, *more = (_undo_export(table, column, separator, are_users) for column in columns)
    if more:
        cells = pc.binary_join_element_wise(cells, *more, text(POST_GLUE))
    if (np.diff(owners) < 0).any():
        cells = cells.take(np.argsort(owners, kind="stable"))
    bounds = offsets_of(np.bincount(owners))

    def cells_of(users: slice) -> pa.Array:
        some = cells[bounds[users.start] : bounds[users.stop]]
        some = some.chunk(0) if some.num_chunks == 1 else some.combine_chunks()
        if users.stop == users.start + 1:  # perhaps huge, so count the posts before making them
            n_posts = pc.count_substring(some, POST_SEPARATOR).to_numpy().sum(keepdims=True)
            check(n_posts, users.start, limits.MOST_POSTS_PER_USER, "posts")
        if b"\r" in bytes_of(some)[0].tobytes():
            some = pc.replace_substring(pc.replace_substring(some, "\r\n", "\n"), "\r", "\n")
        return some

    def posts_of(users: slice, pieces: pa.Array) -> list[list[str]]:
        starts = bounds[users.start : users.stop + 1]
        posts, offsets = flatten(pieces)
        posts = pc.utf8_trim_whitespace(posts)
        is_filled = pc.binary_length(posts).to_numpy() > 0
        offsets = offsets_of(is_filled)[offsets[starts - starts[0]]]
        check(np.diff(offsets), users.start, limits.MOST_POSTS_PER_USER, "posts")
        posts = posts if is_filled.all() else posts.filter(is_filled)
        return pa.LargeListArray.from_arrays(offsets, posts).to_pylist()

    batches = list(runs_within(n_bytes + limits.BYTES_PER_ROW, _BYTES_PER_BATCH))
    split = partial(pc.split_pattern, pattern=POST_SEPARATOR)
    with ThreadPoolExecutor(1) as pool:  # Arrow splits the next batch while Python makes strings
        pieces = pool.map(split, map(cells_of, batches), buffersize=2)
        return list(chain.from_iterable(map(posts_of, batches, pieces)))


def _undo_export(
    table: Table, column: Column, separator: str | None, are_users: bool
) -> pa.ChunkedArray:
    """Return the cells with ``|||`` between posts, and without the quotes that Kaggle adds."""
    cells = column.cells
    if separator or table.is_writing:
        return pc.replace_substring(cells, separator, POST_GLUE) if separator else cells
    # Brackets, quotes or [SEP] in most cells come from an export. In a few, people wrote them.
    are_lists = column.mostly(lambda cell: cell[:3] == "|||" or _PRINTED_LIST.fullmatch(cell))
    if are_lists and any(map(_PRINTED_LIST.fullmatch, column.sample)):
        joined = [_from_printed_list(table, row, cell.as_py()) for row, cell in enumerate(cells)]
        return pa.chunked_array([text_array(joined)])
    if are_users and column.mostly(lambda cell: len(cell) > 1 and cell[0] == cell[-1] == "'"):
        cells = pc.utf8_trim_whitespace(cells)
        is_wrapped = pc.and_(pc.starts_with(cells, "'"), pc.ends_with(cells, "'"))
        cells = pc.if_else(is_wrapped, pc.utf8_slice_codeunits(cells, 1, -1), cells)
    has_tokens = are_users and column.mostly(lambda cell: _SEP_TOKEN in cell)
    if has_tokens and not column.where(pc.match_substring, POST_SEPARATOR).any():
        return pc.replace_substring(cells, _SEP_TOKEN, POST_GLUE)
    return cells


def _from_printed_list(table: Table, row: int, cell: str) -> str:
    """Read a list of strings as JSON, Python or NumPy prints it."""
    if cell.startswith(POST_GLUE) or not cell.strip():
        return cell
    with suppress(SyntaxError, ValueError):
        if _PRINTED_LIST.fullmatch(cell.strip()):
            items = re.findall(_LITERAL, cell, re.VERBOSE)
            is_json = all(item[0] == '"' for item in items) and not re.search(r"\\[xU]", cell)
            return POST_GLUE.join(map(json.loads if is_json else ast.literal_eval, items))
    table.refuse(row, "the posts are not a list of strings, as the other rows' are.")
