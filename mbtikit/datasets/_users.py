"""From a table to users: drop filler rows, group the rest by author, and attach the labels."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol, Self, cast, overload

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core.messages import InputError, printable
from mbtikit._core.sklearn_bases import Bunch
from mbtikit.datasets import _labels, _roles
from mbtikit.datasets._posts import read_posts
from mbtikit.datasets._reading.formats import read_table
from mbtikit.datasets._reading.options import Options
from mbtikit.datasets._reading.table import Column, Table

_TOTAL = "(?i)^((grand )?totals?|sum|average|mean)$"


class LoadedUsers(Bunch):
    """A Bunch of `data`, `target` and `ids`, which shows a summary in place of people's posts."""

    data: list[list[str]]
    target: Any
    ids: list[str]
    notes: Sequence[str] = ()
    has_authors = False  # or else the ids are only row numbers or file names

    def described(self, notes: Sequence[str], has_authors: bool = False) -> Self:
        vars(self).update(notes=notes, has_authors=has_authors)  # attributes, not keys
        return self

    def __repr__(self) -> str:
        counts = {"user": len(self.ids), "post": sum(map(len, self.data))}
        sizes = ", ".join(f"{n:,} {unit}{'s' * (n != 1)}" for unit, n in counts.items())
        return "; ".join([sizes, *(printable(note, 150) for note in self.notes)])


class _Loader[**Options](Protocol):
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, *args: Any, return_X_y: Literal[True], **kwargs: Any
    ) -> tuple[list[list[str]], Any]: ...
    @overload
    def __call__(self, *args: Options.args, **kwargs: Options.kwargs) -> LoadedUsers: ...


def loader[**Options](function: Callable[Options, Any]) -> _Loader[Options]:
    """Tell type checkers that the result depends on `return_X_y`."""
    return cast(_Loader[Options], function)


def users_of(table: Table, options: Options) -> LoadedUsers:
    _leave_out_filler(table)
    author, posts, labels = _roles.find_columns(table, options)
    for column in posts:
        _labels.require_text(table, column, or_lists=True)
    if author:
        table.leave_out(_in_all([author], _is_deleted), "rows of deleted authors")
    if table.is_grid and not any(column.start_of(-1) for column in posts):
        is_total = table.columns[0].where(pc.match_substring_regex, _TOTAL)
        table.leave_out(is_total & (table.rows == table.rows[-1]), "totals")
    positions = table.rows  # a user keeps its number when others are left out
    table.leave_out(_in_all(posts, _is_deleted), "deleted or removed posts")
    is_guessed = options.id_column == "auto" and not options.one_user and not table.is_writing
    if is_guessed:
        _roles.check_guessed_author(table, author, posts, labels)
    labelled = table
    if options.labels is not None:
        labelled, labels, label_owners = _join_labels(table, author, options)
    if options.one_user:
        owners, ids = np.zeros(len(table.rows), np.int64), ["0"]
    elif author:
        owners, ids = _authors(table, author)
    else:
        owners = np.arange(len(table.rows))
        ids = list(map(str, np.searchsorted(positions, table.rows).tolist()))
    if author and is_guessed:
        cure = "Write it one way, or pass {} if they are different people."
        _labels.require_one_spelling(table, author, owners, ids, cure, ("id_column", author.name))
    label_owners = owners if labelled is table else label_owners
    target = _labels.read_target(labelled, labels, label_owners, ids, options)
    notes = [f"posts: {', '.join(map(str, posts))}", f"authors: {author or 'none'}"]
    notes = ["a paragraph is a post"] if table.is_writing else notes
    notes += [f"labels: {', '.join(map(str, labels)) or 'none'}"]
    notes += [f"left out {reason}: {n:,}" for reason, n in table.left_out.items() if n]
    data = read_posts(table, posts, ids, owners, options.post_separator)
    users = LoadedUsers(data=data, target=target, ids=ids)
    return users.described(notes, has_authors=bool(author) and not table.is_writing)


def _leave_out_filler(table: Table) -> None:
    if not table.is_grid:
        return
    is_blank = _in_all(table.columns, lambda c: pc.equal(pc.utf8_trim_whitespace(c.cells), ""))
    table.leave_out(is_blank, "empty rows")
    if table.has_header and len(table.columns) > 1:
        # Files joined end to end repeat their header, and their byte-order mark.
        edges = ' \ufeff"'
        is_header = _in_all(table.columns, lambda c: pc.equal(pc.utf8_trim(c.cells, edges), c.name))
        table.leave_out(is_header, "repeats of the header")


def _in_all(columns: list[Column], test: Callable[[Column], pa.ChunkedArray]) -> np.ndarray:
    """Find the rows in which every column passes. Short columns go first, to spare long ones."""
    passed = np.ones(len(columns[0].cells), bool)
    for column in sorted(columns, key=lambda column: column.cells.nbytes):
        if passed.any():
            passed &= test(column).fill_null(False).to_numpy()
    return passed


def _is_deleted(column: Column) -> pa.ChunkedArray:
    return pc.or_(pc.equal(column.cells, "[deleted]"), pc.equal(column.cells, "[removed]"))


def _authors(table: Table, column: Column) -> tuple[np.ndarray, list[str]]:
    """Return each row's user, and the users' ids."""
    _labels.require_text(table, column)
    owners, ids = column.distinct()
    if "" in ids:
        cure = "Fill it in, or pass {}."
        table.refuse_any(owners == ids.index(""), "the author is empty.", cure, ("id_column", None))
    return owners, ids


def _join_labels(
    table: Table, author: Column | None, options: Options
) -> tuple[Table, list[Column], np.ndarray]:
    """Keep the authors that both tables have. Return the second, its labels and its rows' users."""
    if not author or options.one_user:
        raise InputError(f"{table.source} has no authors to join by.", "Pass {}.", "id_column")
    options = replace(options, header="auto", separator=None, sheet=None)
    _leave_out_filler(second := read_table(options.labels, options))
    if not (labels := _roles.find_labels(second, options)):
        raise InputError(f"{second.source} has no types.", "Pass {} for others.", "label_column")
    is_shared = second.has_header and any(column.name == author.name for column in second.columns)
    if not (key := _roles.find_author(second, author.name if is_shared else "auto", labels)):
        raise ValueError(f"{second.source} has no column of authors. Name one 'author'.")
    (owners, ids), (keys, names) = _authors(table, author), key.distinct()
    is_blank = np.logical_or.reduce([column.where(pc.equal, "") for column in labels])
    unused = is_blank | ~pd.Index(names).isin(ids)[keys]
    second.leave_out(unused, f"rows that label no author of {table.source}")
    keys, names = _authors(second, key)
    if (lacking := ~pd.Index(ids).isin(names)).any():
        whom = f"{lacking.sum():,} of {len(ids):,} authors, such as {ids[lacking.argmax()][:40]!r}"
        warnings.warn(f"{second.source} has no label for {whom}. They are left out.", stacklevel=4)
    table.leave_out(lacking[owners], "rows of authors with no label")
    return second, labels, pd.Index(author.distinct()[1]).get_indexer(names)[keys]
