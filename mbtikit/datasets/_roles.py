"""Decide which of a table's columns hold the posts, the labels and the authors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from mbtikit._core.target import TRAITS, normalize_type
from mbtikit.datasets import _names
from mbtikit.datasets._table import Table, as_text

_SAMPLED_ROWS = 200


class Roles(NamedTuple):
    """Column positions. `labels` has one for a type, four for the traits, or none."""

    posts: int
    labels: list[int]
    author: int | None


def find_roles(table: Table, posts: Any, labels: Any, author: Any) -> Roles:
    """Each of the last three is "auto", None, or a column's name or position."""
    if labels == "auto":
        label_columns = _guess_labels(table)
    else:
        given = labels if isinstance(labels, list | tuple) else [] if labels is None else [labels]
        label_columns = [_position(table, name, "type_column") for name in given]
    traits = [_names.trait_named(table.names[c]) for c in label_columns if table.names]
    if set(traits) == set(TRAITS):
        label_columns = [label_columns[traits.index(trait)] for trait in TRAITS]
    taken = label_columns if labels is not None else _with_types(table)
    if labels is None and not table.names and any(_is_heading(table, c) for c in taken):
        table.refuse(0, "this may be a header. If it is, pass header= with its number.")
    columns = range(len(table.columns))
    unread = [*_named(table, columns, _names.TYPE), *_trait_columns(table)]
    free = [c for c in columns if c not in (*taken, *unread) and not _is_index(table, c)]
    author_column = None if author in ("auto", None) else _position(table, author, "id_column")
    if author == "auto" and table.names:
        named = _named(table, free, _names.AUTHOR) or _named(table, free, _names.ROW_ID)
        author_column = _one_author(table, named)
    free = [column for column in free if column != author_column]
    posts_column = (
        _guess_posts(table, free, bool(taken))
        if posts == "auto"
        else _position(table, posts, "posts_column")
    )
    if author == "auto" and not table.names and (rest := [c for c in free if c != posts_column]):
        # Unquoted commas would look just like this, unless the posts come last.
        if len(rest) > 1 or rest[0] > posts_column:
            _ambiguous(table, "the authors, or whether posts have unquoted separators", "id_column")
        author_column = rest[0]
    return Roles(posts_column, label_columns, author_column)


def _ambiguous(table: Table, what: str, option: str) -> NoReturn:
    start = [as_text(cells[0])[:30] for cells in table.columns]
    found = f"the columns {table.names}" if table.names else f"no known header, and starts {start}"
    cure = f"{option}=" if table.names else f"{option}= and header="
    raise ValueError(
        f"{table.source} has {found}. It is unclear which column holds {what}. Pass {cure}."
    )


def _position(table: Table, column: str | int, option: str) -> int:
    names = [name.casefold() for name in table.names or []]
    if isinstance(column, str) and names.count(column.strip().casefold()) == 1:
        return names.index(column.strip().casefold())
    if not isinstance(column, str) and column < len(table.columns):
        return column
    has = f"the columns {table.names}" if table.names else f"{len(table.columns)} unnamed columns"
    raise ValueError(f"{option}={column!r} is not one column of {table.source}, which has {has}.")


def _named(table: Table, columns: Sequence[int], *known: str) -> list[int]:
    return [c for c in columns if table.names and _names.is_among(table.names[c], *known)]


def _is_index(table: Table, column: int) -> bool:
    if table.names:
        return table.names[column].lower() in ("", "unnamed: 0", "index", "__index_level_0__")
    return not any(map(str.strip, table.texts(column)))


def _is_heading(table: Table, column: int) -> bool:
    first = table.columns[column][0]
    return len(first.strip()) > 3 and normalize_type(first) is None


def _is_numbers(table: Table, column: int) -> bool:
    return all(as_text(cell).strip().isdecimal() for cell in table.columns[column][:_SAMPLED_ROWS])


def _with_types(table: Table) -> list[int]:
    samples = [cells[:_SAMPLED_ROWS] for cells in table.columns]
    return [
        column
        for column, cells in enumerate(samples)
        if 2 * sum(normalize_type(cell) is not None for cell in cells) >= len(cells)
        and not _named(table, [column], _names.POSTS, _names.AUTHOR)
    ]


def _trait_columns(table: Table) -> list[int]:
    traits = [_names.trait_named(name) for name in table.names or []]
    is_complete = all(traits.count(trait) == 1 for trait in TRAITS)
    return [traits.index(trait) for trait in TRAITS] if is_complete else []


def _guess_labels(table: Table) -> list[int]:
    named, typed = _named(table, range(len(table.columns)), _names.TYPE), _with_types(table)
    traits = [_names.trait_named(name) for name in table.names or []]
    if not typed and (four := _trait_columns(table)):
        return four
    # A column named as a type but holding none is kept, so that its first cell gets the error.
    filled = [column for column in named if any(map(str.strip, table.texts(column)))]
    candidates = [column for column in typed if column in named] or typed or filled
    if len(candidates) > 1 or (not candidates and len(set(traits) - {None}) > 1):
        _ambiguous(table, "the types", "type_column")
    return candidates


def _one_author(table: Table, named: list[int]) -> int | None:
    """Several such columns, as an id and a name, will do if they group the rows alike."""
    keys = list(map(table.texts, named))
    if len(keys) > 1 and len({len(set(key)) for key in [*keys, zip(*keys, strict=True)]}) > 1:
        _ambiguous(table, "the authors", "id_column")
    return named[0] if named else None


def _guess_posts(table: Table, free: list[int], labelled: bool) -> int:
    candidates = _named(table, free, _names.POSTS) or (free if labelled or table.names else [])
    if len(candidates) > 1 and not table.names:
        return max(candidates, key=lambda c: sum(map(len, table.columns[c][:_SAMPLED_ROWS])))
    is_count = len(free) > 1 and all(_is_numbers(table, column) for column in candidates)
    if len(candidates) != 1 or is_count:
        _ambiguous(table, "the posts", "posts_column")
    return candidates[0]
