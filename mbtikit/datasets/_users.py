"""From a table to users: choose the columns, group the rows and attach the labels."""

from __future__ import annotations

import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mbtikit._core.input_error import InputError
from mbtikit.datasets import _labels, _roles
from mbtikit.datasets._posts import post_batches
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.formats import read_table
from mbtikit.datasets._reading.options import SOURCE, Options
from mbtikit.datasets._reading.table import Table
from mbtikit.datasets._result import Labels, Reading

_TOTAL = re.compile("(?i)(grand )?totals?|sum|average|mean")
_DELETED = ("[deleted]", "[removed]")


def read_users(source: object, options: Options) -> Reading:
    if not isinstance(source, File):
        SOURCE.check("source", source)
    return users_of(read_table(source, options), options)


def users_of(table: Table, options: Options) -> Reading:
    labels = _find_labels(table, options) if options.labels is None else []
    author, posts = (0, [1]) if table.is_writing else _find_author_and_posts(table, labels, options)
    for column in posts:
        table.require_text(column, or_lists=True)
    if author is not None:
        table = table.without(_is_deleted(table, [author]), "rows of deleted authors")
    if not table.is_writing:
        table = table.without(_is_total(table, posts), "totals")
    positions = table.rows
    table = table.without(_is_deleted(table, posts), "deleted or removed posts")
    if options.id_column == "auto" and not options.one_user and not table.is_writing:
        _roles.check_guessed_author(table, author, posts, labels)
    labelled = table
    if options.labels is not None:
        table, labelled, labels, label_owners = _joined(table, author, options)
    owners, ids = _group(table, author, options.one_user)
    if not ids:  # a user keeps its number when others are left out
        ids = list(map(str, np.searchsorted(positions, table.rows).tolist()))
    elif options.id_column == "auto" and author is not None and not table.is_writing:
        cure = "Write it one way, or pass {} if they are different people."
        option = ("id_column", table.name(author))
        _labels.require_one_spelling(table, author, owners, ids, cure, option)
    label_owners = owners if labelled is table else label_owners
    target = _target(labelled, labels, ids, label_owners, options)
    notes = [f"posts: {_names(table, posts)}", f"authors: {_names(table, [author])}"]
    notes = ["a paragraph is a post"] if table.is_writing else notes
    notes += [f"labels: {_names(labelled, labels)}"]
    notes += [f"left out {reason}: {count:,}" for reason, count in table.left_out.items()]
    batches = post_batches(table, posts, ids, owners, options.post_separator)
    return Reading(ids, target, notes, batches, author is not None and not table.is_writing)


def _find_labels(table: Table, options: Options) -> list[int]:
    if table.is_writing and options.label_column is not None:
        problem = f"{table.source} is read as one's own writing, which has no columns."
        cure = "Pass {} for its labels, or {} if it is a table."
        raise InputError(problem, cure, "labels", "separator")
    if options.label_column is not None:
        return _roles.positions(table, options.label_column, "label_column")
    return [] if table.is_writing else _roles.find_types(table, options.type_column)


def _find_author_and_posts(
    table: Table, labels: list[int], options: Options
) -> tuple[int | None, list[int]]:
    is_bare = options.header is None and options.posts_column == "auto"
    given = 0 if is_bare and len(table.columns) == 1 else options.posts_column
    posts = [] if given == "auto" else _roles.find_posts(table, given, labels)
    id_column = None if options.one_user else options.id_column
    author = _roles.find_author(table, id_column, labels + posts)
    taken = labels if author is None else [*labels, author]
    return author, posts or _roles.find_posts(table, given, taken)


def _is_deleted(table: Table, columns: list[int]) -> np.ndarray:
    """Find the rows in which each of the columns holds one of Reddit's markers."""
    is_marker = lambda cells: pc.or_(*(pc.equal(cells, x) for x in _DELETED))  # noqa: E731
    return np.logical_and.reduce([table.where(column, is_marker) for column in columns])


def _is_total(table: Table, posts: list[int]) -> np.ndarray:
    """Find a spreadsheet's last row of sums, which has no text and would pass for a user."""
    cells = [column[table.rows[-1]] for column in table.columns]
    is_total = not any(cells[c].as_buffer().size for c in posts) and _TOTAL.fullmatch(str(cells[0]))
    return (table.rows == table.rows[-1]) & bool(is_total)


def _group(
    table: Table, author: int | None, one_user: bool = False
) -> tuple[np.ndarray, list[str]]:
    """Return each row's user, and the users' ids."""
    if one_user:
        return np.zeros(len(table.rows), np.int64), ["0"]
    if author is None:
        return np.arange(len(table.rows)), []
    table.require_text(author)
    owners, ids = table.distinct(author)
    if "" in ids:
        cure = "Fill it in, or pass {}."
        table.refuse_any(owners == ids.index(""), "the author is empty.", cure, ("id_column", None))
    return owners, ids


def _target(
    table: Table, columns: list[int], ids: list[str], owners: np.ndarray, options: Options
) -> Labels:
    for column in columns:
        table.require_text(column)
    if options.label_column is not None:
        by_row = {column: _labels.read_labels(table, column) for column in columns}
    else:
        by_row = {0: _labels.read_types(table, columns, options.one_means)} if columns else {}
    by_user = {c: _labels.label_of_each(table, ids, owners, x) for c, x in by_row.items()}
    return _labels.as_target(table, by_user)


def _joined(
    table: Table, author: int | None, options: Options
) -> tuple[Table, Table, list[int], np.ndarray]:
    """Return the rows of labelled authors, the second table, its label columns and rows' users."""
    if author is None or options.one_user:
        raise InputError(f"{table.source} has no authors to join by.", "Pass {}.", "id_column")
    options = replace(options, header="auto", separator=None, sheet=None)
    second = read_table(options.labels, options)
    if not (columns := _find_labels(second, options)):
        raise InputError(f"{second.source} has no types.", "Pass {} for others.", "label_column")
    name = table.name(author) if table.name(author) in second.names else "auto"
    if (key := _roles.find_author(second, name, columns)) is None:
        raise ValueError(f"{second.source} has no column of authors. Name one 'author'.")
    (owners, ids), (keys, names) = _group(table, author), second.distinct(key)
    is_blank = np.logical_or.reduce([second.where(column, pc.equal, "") for column in columns])
    unused = is_blank | ~pd.Index(names).isin(ids)[keys]
    second = second.without(unused, f"rows that label no author of {table.source}")
    keys, names = _group(second, key)
    if (lacking := ~pd.Index(ids).isin(names)).any():
        whom = f"{lacking.sum():,} of {len(ids):,} authors, such as {ids[lacking.argmax()][:40]!r}"
        warnings.warn(f"{second.source} has no label for {whom}. They are left out.", stacklevel=5)
    table = table.without(lacking[owners], "rows of authors with no label")
    return table, second, columns, pd.Index(_group(table, author)[1]).get_indexer(names)[keys]


def _names(table: Table, columns: list[int] | list[int | None]) -> str:
    return ", ".join(repr(table.name(c)) for c in columns if c is not None) or "none"
