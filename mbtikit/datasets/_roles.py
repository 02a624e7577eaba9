"""Decide which columns hold the posts, the labels and the authors, or refuse to guess."""

import re
from typing import NoReturn

import numpy as np

from mbtikit._core.mbti import TRAITS
from mbtikit._core.messages import InputError, Option
from mbtikit.datasets._reading.options import ColumnKeys, Options, listed
from mbtikit.datasets._reading.table import Column, Table, plain, type_in

# Several words, a sentence, several posts, or a clause in a script without spaces.
_is_prose = re.compile(r"\S\s+\S+\s+\S|\w \w+[.!?]|\|\|\||\[SEP]|[\u2e80-\uffdc]{6}").search
_has_several_posts = re.compile(r"""\|\|\||\[SEP]|^\[['"]""").search
# Flags, scores and dates.
_is_measure = re.compile(r"(?i)[01yn]?|true|false|-?\d*[.,]\d+|\d+[-/.]\d+[-/.]\d+.*").fullmatch
_MOST_DISTINCT_SHARE = 0.95  # a few repeats happen by chance

type Roles = tuple[Column | None, list[Column], list[Column]]


def find_columns(table: Table, options: Options) -> Roles:
    """Return the columns of the authors, the posts and the labels."""
    if table.is_writing:
        if options.label_column is not None and options.labels is None:
            problem = f"{table.source} is read as one's own writing, which has no columns."
            cure = "Pass {} for its labels, or {} if it is a table."
            raise InputError(problem, cure, "labels", "separator")
        return table.columns[0], table.columns[1:], []
    labels = find_labels(table, options) if options.labels is None else []
    given = None if options.posts_column == "auto" else options.posts_column
    posts = _given(table, given, "posts_column")
    author = find_author(table, None if options.one_user else options.id_column, labels + posts)
    taken = [*labels, author] if author else labels
    return author, posts or _find_posts(table, options, taken), labels


def find_labels(table: Table, options: Options) -> list[Column]:
    """Return the columns of `label_column`, one column of types, the four traits', or none."""
    if options.label_column is not None:
        return _given(table, options.label_column, "label_column")
    if options.type_column != "auto":
        given = _given(table, options.type_column, "type_column")
        return _traits(given) or given
    typed = [c for c in table.columns if c.holds_types]
    # A column named as a type but holding none is kept, so that its first cell gets the error.
    named = [c for c in _of_kind(table.columns, "type") if c.sample]
    found = [c for c in typed if c in named] or _traits(table.columns) or named
    if len(found) == 1 or _traits(found):
        return found
    has_some_traits = len({c.kind for c in _of_kind(table.columns, *TRAITS)}) > 1
    if found or len(typed) > 1 or _of_kind(typed, "board") or (has_some_traits and not typed):
        _unclear(table, "which holds the types", "type_column", ("type_column", None))
    return typed


def find_author(table: Table, given: ColumnKeys | None, taken: list[Column]) -> Column | None:
    if given != "auto":
        return next(iter(_given(table, given, "id_column")), None)
    free = _free(table, taken)
    if not table.has_header and len(free) > 1:
        # Unquoted commas would look just like an author, unless the type stands between them.
        if [c.name for c in free] != [0, 2] or free[0].mostly(_is_prose):
            _unclear(table, "if it has authors, or posts with unquoted separators", "id_column")
        return free[0]
    found = _of_kind(free, "author") or _of_kind(free, "id")
    # Several such columns, as an id and a name, will do if they group the rows alike.
    if any((found[0].distinct()[0] != other.distinct()[0]).any() for other in found[1:]):
        _unclear(table, "which holds the authors", "id_column")
    return found[0] if found else None


def _find_posts(table: Table, options: Options, taken: list[Column]) -> list[Column]:
    free, typed = _free(table, taken), [c for c in table.columns if c.holds_types]
    if not table.has_header and len(free) == 1 and (typed or options.header is None):
        if typed and typed[0] not in taken and not type_in(typed[0].sample[0]):
            table.refuse(0, "this may be a header.", "If it is, pass {} with its number.", "header")
        return free
    prose = [column for column in free if table.has_header and column.mostly(_is_prose)]
    found = _of_kind(free, "posts") or (prose if len(free) == 1 else [])
    # "post" and "post2" belong together. "text" and "body", or "more_text", may or may not.
    stems = {re.sub(r"s?\d*$", "", plain(str(column.name))) for column in found}
    others = " ".join(plain(str(column.name)) for column in prose if column not in found)
    has_rival = others and any(re.search(f"{stem}(?!html)", others) for stem in stems)
    is_count = len(free) > len(found) and all("".join(c.sample).isdecimal() for c in found)
    if len(stems) != 1 or has_rival or is_count:
        _unclear(table, "which holds the posts", "posts_column")
    return found


def check_guessed_author(
    table: Table, author: Column | None, posts: list[Column], labels: list[Column]
) -> None:
    """Refuse if the guess may merge different people, or split one person into many."""
    are_users = len(posts) > 1 or posts[0].mostly(_has_several_posts)
    cure, none = "Pass {} if so, or {} if each row is a user.", ("id_column", None)
    if author and (author.kind == "id" or (are_users and author.mostly(str.isdecimal))):
        codes, ids = author.distinct()
        if len(ids) < len(codes):
            row = int((codes != np.arange(len(codes))).argmax())
            problem = f"{author} repeats {ids[codes[row]][:40]!r}. Is that one person?"
            table.refuse(row, problem, cure, ("id_column", author.name), none)
    if author and author.kind != "id":
        return
    labels = labels or [column for column in table.columns if column.holds_types]
    unused = [column for column in _free(table, [*posts, *labels]) if column is not author]
    for column in unused if labels or not are_users else []:
        if column.kind not in ("of_a_post", "board", "category") and _may_group(column, labels):
            evidence = ", always with one label" if labels else ""
            problem = f"{table.source}: the values of {column} repeat{evidence}. Are they authors?"
            raise InputError(problem, cure, ("id_column", column.name), none)
    has_names = author and plain(str(author.name)).startswith("name")
    if not (labels or are_users or has_names) and _of_kind(unused, "of_a_post"):
        problem = f"{table.source} has rows like posts, and no authors. Are they one person's?"
        raise InputError(problem, cure, ("one_user", True), none)


def _may_group(column: Column, labels: list[Column]) -> bool:
    """Say whether a column's values repeat as authors' would, always with one label."""
    codes, values = column.distinct()
    is_filled = np.array(list(map(bool, values)))[codes]
    repeats = 1 < sum(map(bool, values)) < _MOST_DISTINCT_SHARE * is_filled.sum()
    if not repeats or all(map(_is_measure, values)):
        return False
    first_rows = np.unique(codes, return_index=True)[1][codes]
    answers = (label.distinct()[0] for label in labels)
    return all((answer == answer[first_rows])[is_filled].all() for answer in answers)


def _given(table: Table, keys: ColumnKeys | None, option: str) -> list[Column]:
    columns = []
    for key in listed(keys):
        name = str(key).strip().casefold()
        found = [c for c in table.columns if table.has_header and str(c.name).casefold() == name]
        if len(found := found if isinstance(key, str) else table.columns[key : key + 1]) != 1:
            _unclear(table, f"which of them is {key!r}", option)
        columns += found
    return columns


def _unclear(table: Table, question: str, *options: Option) -> NoReturn:
    cure = "Pass " + " or ".join("{}" for _ in options)
    found = f"the columns {[str(column.name)[:30] for column in table.columns[:30]]}"
    if not table.has_header:
        found = f"no known header, and starts {[c.start_of(0)[:30] for c in table.columns[:30]]}"
        cure, options = cure + " and {}", (*options, "header")
    raise InputError(f"{table.source} has {found}. It is unclear {question}.", f"{cure}.", *options)


def _of_kind(columns: list[Column], *kinds: str) -> list[Column]:
    return [column for column in columns if column.kind in kinds]


def _free(table: Table, taken: list[Column]) -> list[Column]:
    """Return the columns that are not taken, an index, empty, or labels of any kind."""
    unread = [*taken, *_traits(table.columns), *_of_kind(table.columns, "type", "index")]
    free = [column for column in table.columns if column not in unread and not column.holds_types]
    return [column for column in free if table.has_header or column.sample]


def _traits(columns: list[Column]) -> list[Column]:
    """Return the four traits' columns in order, if each trait has exactly one."""
    found = [column for trait in TRAITS for column in _of_kind(columns, trait)]
    return found if tuple(column.kind for column in found) == TRAITS else []
