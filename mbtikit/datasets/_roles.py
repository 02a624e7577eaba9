"""Decide which columns hold the posts, the labels and the authors, or refuse to guess."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from mbtikit._core.input_error import InputError, Option
from mbtikit._core.mbti import TRAITS
from mbtikit.datasets._reading import names
from mbtikit.datasets._reading.options import Column
from mbtikit.datasets._reading.table import Table

# Several words, a sentence, several posts, or a clause in a script without spaces.
_is_prose = re.compile(r"\S\s+\S+\s+\S|\w \w+[.!?]|\|\|\||\[SEP]|[\u2e80-\uffdc]{6}").search
_has_several_posts = re.compile(r"""\|\|\||\[SEP]|^\[['"]""").search
# Flags, scores and dates.
_is_measure = re.compile(r"(?i)[01yn]?|true|false|-?\d*[.,]\d+|\d+[-/.]\d+[-/.]\d+.*").fullmatch
_MOST_DISTINCT_SHARE = 0.95  # a few repeats happen by chance


def mostly(test: Callable[[str], object], cells: list[str]) -> bool:
    return 2 * sum(map(bool, map(test, cells))) > len(cells)


def positions(table: Table, given: Column | Sequence[Column] | None, option: str) -> list[int]:
    if given is None or not isinstance(given, str | int | np.integer):
        return [found for column in given or [] for found in positions(table, column, option)]
    if not isinstance(given, str):
        found = [int(given)] * (given < len(table.columns))
    else:
        key = given.strip().casefold()
        found = [c for c, name in enumerate(table.names) if name.casefold() == key]
    if len(found) != 1:
        _unclear(table, f"{given!r} is not one of them.", option)
    return found


def find_types(table: Table, given: Column | Sequence[Column] | None) -> list[int]:
    """Return one column of types, the four traits' in order, or none."""
    if given != "auto":
        columns = positions(table, given, "type_column")
        return _trait_columns(table, columns) or columns
    columns, typed = list(range(len(table.columns))), _with_types(table)
    # A column named as a type but holding none is kept, so that its first cell gets the error.
    named = [c for c in _named(table, columns, names.TYPE) if any(table.distinct(c)[1])]
    found = [c for c in typed if c in named] or _trait_columns(table, columns) or named
    if len(found) == 1 or _trait_columns(table, found):
        return found
    n_traits = len(set(map(names.trait_named, table.names)) - {None})
    if found or len(typed) > 1 or _named(table, typed, names.BOARD) or (not typed and n_traits > 1):
        problem = "It is unclear which holds the types."
        _unclear(table, problem, "type_column", ("type_column", None))
    return typed


def find_author(table: Table, given: Column | None, taken: list[int]) -> int | None:
    if given != "auto":
        return next(iter(positions(table, given, "id_column")), None)
    free = _free(table, taken)
    found = _named(table, free, names.AUTHOR) or _named(table, free, names.ROW_ID)
    # Several such columns, as an id and a name, will do if they group the rows alike.
    if any((table.distinct(found[0])[0] != table.distinct(c)[0]).any() for c in found[1:]):
        _unclear(table, "It is unclear which holds the authors.", "id_column")
    if not table.names and len(free) > 1:
        # Unquoted commas would look just like an author, unless it comes first or is a code.
        is_author = free[0] == 0 or mostly(re.compile(r"\w*\d\w*").fullmatch, table.sample(free[0]))
        if len(free) > 2 or not is_author or _longest(table, free) == free[0]:
            problem = "It is unclear which holds the authors, or if posts have unquoted separators."
            _unclear(table, problem, "id_column")
        return free[0]
    return found[0] if found else None


def find_posts(table: Table, given: Column | Sequence[Column], taken: list[int]) -> list[int]:
    if given != "auto":
        return positions(table, given, "posts_column")
    free = _free(table, taken)
    if not table.names and free and (typed := _with_types(table)):
        if typed[0] not in taken and not names.type_in(table.sample(typed[0])[0]):
            table.refuse(0, "this may be a header.", "If it is, pass {} with its number.", "header")
        return [_longest(table, free)]
    prose = [column for column in free if mostly(_is_prose, table.sample(column))]
    found = _named(table, free, names.POSTS) or (prose if table.names and len(free) == 1 else [])
    # "post" and "post2" belong together. "text" and "body", or "more_text", may or may not.
    stems = {re.sub(r"s?\d*$", "", names.plain(table.names[column])) for column in found}
    rivals = _named(table, prose, *(rf"\w*{stem}(?!html)\w*" for stem in stems))
    is_count = len(free) > len(found) and all("".join(table.sample(c)).isdecimal() for c in found)
    if len(stems) != 1 or set(rivals) - set(found) or is_count:
        _unclear(table, "It is unclear which holds the posts.", "posts_column")
    return found


def check_guessed_author(
    table: Table, author: int | None, posts: list[int], labels: list[int]
) -> None:
    """Refuse if the guess may merge different people, or split one person into many."""
    are_users = len(posts) > 1 or mostly(_has_several_posts, table.sample(posts[0]))
    cure, none = "Pass {} if so, or {} if each row is a user.", ("id_column", None)
    if author is not None:
        is_weak = bool(_named(table, [author], names.ROW_ID))
        if is_weak or (are_users and mostly(str.isdecimal, table.sample(author))):
            codes, ids = table.distinct(author)
            if len(ids) < len(codes):
                row, name = int((codes != np.arange(len(codes))).argmax()), table.name(author)
                problem = f"{name!r} repeats {ids[codes[row]][:40]!r}. Is that one person?"
                table.refuse(row, problem, cure, ("id_column", name), none)
        if not is_weak:
            return
    labels = labels or _with_types(table)
    unused = [c for c in _free(table, [*posts, *labels]) if c != author]
    known = _named(table, unused, names.OF_A_POST, names.BOARD, names.CATEGORY)
    for column in unused if labels or not are_users else []:
        if column not in known and _is_like_authors(table, column, labels):
            name, evidence = table.name(column), ", always with one label" * bool(labels)
            problem = f"{table.source}: the values of {name!r} repeat{evidence}. Are they authors?"
            raise InputError(problem, cure, ("id_column", name), none)
    has_names = author is not None and _named(table, [author], "name")
    if not (labels or are_users or has_names) and _named(table, unused, names.OF_A_POST):
        problem = f"{table.source} has rows like posts, and no authors. Are they one person's?"
        raise InputError(problem, cure, ("one_user", True), none)


def _is_like_authors(table: Table, column: int, labels: list[int]) -> bool:
    codes, values = table.distinct(column)
    if all(map(_is_measure, values)):
        return False
    first_row = np.unique(codes, return_index=True)[1][codes]
    is_filled = np.array(list(map(bool, values)))[codes]
    answers = (table.distinct(label)[0] for label in labels)
    return 1 < sum(map(bool, values)) < _MOST_DISTINCT_SHARE * is_filled.sum() and all(
        (answer == answer[first_row])[is_filled].all() for answer in answers
    )


def _unclear(table: Table, problem: str, *options: Option) -> NoReturn:
    shown = table.names or [(cells[0].as_py() or "") for cells in table.columns]
    start = "the columns" if table.names else "no known header, and starts"
    found = f"{table.source} has {start} {[cell[:30] for cell in shown[:30]]}. {problem}"
    cure = f"Pass {' or '.join(['{}'] * len(options))}{'' if table.names else ' and {}'}."
    raise InputError(found, cure, *options, *["header"] * (not table.names))


def _named(table: Table, columns: Sequence[int], *known: str) -> list[int]:
    return [c for c in columns if table.names and known and names.is_among(table.names[c], *known)]


def _free(table: Table, taken: list[int]) -> list[int]:
    """Return the columns that are not taken, an index, empty, or labels of any kind."""
    columns = list(range(len(table.columns)))
    unread = [*taken, *_with_types(table), *_trait_columns(table, columns)]
    unread += _named(table, columns, names.TYPE, "|unnamed0|index|indexlevel0")
    return [c for c in columns if c not in unread and (table.names or table.sample(c))]


def _longest(table: Table, columns: list[int]) -> int:
    return max(columns, key=lambda column: table.columns[column].nbytes)


def _with_types(table: Table) -> list[int]:
    columns = range(len(table.columns))
    others = _named(table, columns, names.POSTS, names.AUTHOR)
    types = {c: list(map(names.type_in, table.sample(c))) for c in columns if c not in others}
    return [c for c, found in types.items() if found and 2 * found.count(None) <= len(found)]


def _trait_columns(table: Table, columns: list[int]) -> list[int]:
    traits = [names.trait_named(table.names[column]) for column in columns if table.names]
    is_complete = all(traits.count(trait) == 1 for trait in TRAITS)
    return [columns[traits.index(trait)] for trait in TRAITS] if is_complete else []
