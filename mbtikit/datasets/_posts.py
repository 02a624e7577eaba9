"""Split cells into posts and gather them by author, some users at a time."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core import limits
from mbtikit._core.ragged import bytes_of, flatten, offsets_of, runs_within, text
from mbtikit._core.users import POST_GLUE, POST_SEPARATOR
from mbtikit.datasets._reading.table import Table, text_array
from mbtikit.datasets._roles import mostly

_BYTES_PER_BATCH, _BATCHES_PER_YIELD = 2**20, 32
_SEP_TOKEN = "[SEP]"
_LITERAL = r""" '(?:[^'\\\n]|\\.)*+' | "(?:[^"\\\n]|\\.)*+" """
_PRINTED_LIST = re.compile(
    rf"""[\[(] \s*+
         (?: (?: {_LITERAL} | np\.str_\( (?:{_LITERAL}) \) | None | nan | NaN | null ) [,\s]*+ )*+
         [\])]""",
    re.VERBOSE,
)


def post_batches(
    table: Table, columns: list[int], ids: list[str], owners: np.ndarray, separator: str | None
) -> Iterator[list[list[str]]]:
    """Yield consecutive users' posts. Row ``i`` of the table belongs to ``ids[owners[i]]``."""

    def check(sizes: np.ndarray, first: int, most: int, unit: str) -> None:
        user = f"{table.source}: user {ids[first + sizes.argmax()][:40]!r}"
        limits.check_user_size(user, int(sizes.max()), most, unit)

    def size_of_each(measure: Callable[..., pa.ChunkedArray]) -> np.ndarray:
        sizes = sum(measure(table.columns[c]).fill_null(0).to_numpy()[table.rows] for c in columns)
        return np.bincount(owners, sizes).astype(np.int64)

    if (n_bytes := size_of_each(pc.binary_length)).max() > limits.MOST_CHARACTERS_PER_USER:
        check(size_of_each(pc.utf8_length), 0, limits.MOST_CHARACTERS_PER_USER, "characters")
    one_per_cell = 2 * len(ids) <= len(owners) or len(columns) > 1
    readers = [_cell_reader(table, column, owners, separator, one_per_cell) for column in columns]
    order, bounds = np.argsort(owners, kind="stable"), offsets_of(np.bincount(owners))

    def split(users: slice) -> tuple[pa.Array, list[int]]:
        starts = bounds[users.start : users.stop + 1]
        cells, *more = (read(order[starts[0] : starts[-1]]) for read in readers)
        cells = pc.binary_join_element_wise(cells, *more, text(POST_GLUE)) if more else cells
        if users.stop == users.start + 1:  # perhaps huge, and so measured before splitting
            n_posts = pc.count_substring(cells, POST_SEPARATOR).to_numpy().sum(keepdims=True)
            check(n_posts, users.start, limits.MOST_POSTS_PER_USER, "posts")
        if (bytes_of(cells)[0] == ord("\r")).any():
            cells = pc.replace_substring(pc.replace_substring(cells, "\r\n", "\n"), "\r", "\n")
        posts, offsets = flatten(pc.split_pattern(cells, POST_SEPARATOR))
        posts = pc.utf8_trim_whitespace(posts)
        is_filled = pc.binary_length(posts).to_numpy() > 0
        offsets = offsets_of(is_filled)[offsets[starts - starts[0]]]
        check(np.diff(offsets), users.start, limits.MOST_POSTS_PER_USER, "posts")
        return posts if is_filled.all() else posts.filter(is_filled), offsets.tolist()

    runs = runs_within(n_bytes + limits.BYTES_PER_ROW, _BYTES_PER_BATCH)
    with ThreadPoolExecutor(2) as pool:  # Arrow splits some batches while Python takes in another
        while some := list(islice(runs, _BATCHES_PER_YIELD)):
            users = []
            for posts, offsets in pool.map(split, some):
                texts = posts.to_numpy(zero_copy_only=False)
                users += [texts[start:stop].tolist() for start, stop in pairwise(offsets)]
            yield users


def _cell_reader(
    table: Table, column: int, owners: np.ndarray, separator: str | None, one_per_cell: bool
) -> Callable[[np.ndarray], pa.Array]:
    """Return a function from rows to their cells, with what an export did to them undone."""
    cells = table.columns[column]
    if (np.diff(owners) < 0).any():  # taking scattered rows would join the chunks every time
        cells = pa.chunked_array([cells.combine_chunks()])
    # What most cells have is an export's doing; in a few, it is what people wrote.
    sample = (
        []
        if separator or table.is_writing
        else [x for x in table.sample(column) if not x.startswith("|||")]
    )
    are_lists = mostly(_PRINTED_LIST.fullmatch, sample)
    sample = [] if are_lists or one_per_cell else sample
    are_wrapped = mostly(lambda cell: len(cell) > 1 and cell[0] == cell[-1] == "'", sample)
    if mostly(lambda cell: _SEP_TOKEN in cell, sample):
        separator = (
            None if table.where(column, pc.match_substring, POST_SEPARATOR).any() else _SEP_TOKEN
        )

    def read(rows: np.ndarray) -> pa.Array:
        places = table.rows[rows]
        span = cells[places.min() : places.max() + 1]
        texts = span.chunk(0) if span.num_chunks == 1 else span.combine_chunks()
        if not np.array_equal(places - places[0], np.arange(len(texts))):
            texts = texts.take(places - places.min())
        if are_lists:
            pairs = zip(rows.tolist(), texts.to_pylist(), strict=True)
            return text_array([_from_printed_list(table, *pair) for pair in pairs])
        if are_wrapped:
            texts = pc.utf8_trim_whitespace(texts)
            is_wrapped = pc.and_(pc.starts_with(texts, "'"), pc.ends_with(texts, "'"))
            texts = pc.if_else(is_wrapped, pc.utf8_slice_codeunits(texts, 1, -1), texts)
        return pc.replace_substring(texts, separator, POST_GLUE) if separator else texts

    return read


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
