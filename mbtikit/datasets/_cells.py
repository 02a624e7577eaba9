"""Read posts and types out of a table's cells."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, starmap
from typing import Any

import numpy as np

from mbtikit._core.ragged import owners_of
from mbtikit._core.target import TRAITS, normalize_type
from mbtikit._core.users import POST_GLUE, POST_SEPARATOR, is_frame, is_sequence
from mbtikit.datasets._names import letter_named
from mbtikit.datasets._table import ABSENT, Table, as_text

_SEP_TOKEN = "[SEP]"
_BITS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
_LITERAL = r""" '(?:[^'\\\n]|\\.)*+' | "(?:[^"\\\n]|\\.)*+" """
_PRINTED_LIST = re.compile(
    rf"""[\[(] \s*+
         (?: (?: {_LITERAL} | np\.str_\( (?:{_LITERAL}) \) | None | nan | NaN | null ) [,\s]*+ )*+
         [\])]""",
    re.VERBOSE,
)


def read_texts(
    table: Table, column: int, separator: str | None, *, one_a_row: bool
) -> tuple[Sequence[str], np.ndarray]:
    """Return the texts in a column, end to end, and how many each row has."""
    cells, sizes = table.columns[column], np.ones(len(table.places), np.int64)
    kinds = dict(zip(map(type, cells), cells, strict=True))
    for row, cell in enumerate(cells if float in kinds else []):
        if cell is ABSENT:
            table.refuse(row, "it lacks the field that holds the other users' posts.")
    if any(map(_is_nested, kinds.values())):
        texts, sizes = _from_lists(table, cells)
    elif separator is None:
        texts, separator = _as_written(table, list(map(str.strip, table.texts(column))), one_a_row)
    else:
        texts = table.texts(column)
    if separator is not None:
        texts = [text.replace(separator, POST_GLUE) for text in texts]
    return texts, sizes


def _is_nested(cell: Any) -> bool:
    return is_sequence(cell) or is_frame(cell) or isinstance(cell, Mapping | bytes)


def _from_lists(table: Table, cells: Sequence[Any]) -> tuple[Sequence[str], np.ndarray]:
    def posts_in(row: int, cell: Any) -> Any:
        if isinstance(cell, str) and _PRINTED_LIST.fullmatch(cell):
            return [_from_printed_list(table, row, cell)]
        return cell if isinstance(cell, list) or is_sequence(cell) else [cell]

    lists = list(starmap(posts_in, enumerate(cells)))
    posts, sizes = list(chain.from_iterable(lists)), np.fromiter(map(len, lists), np.int64)
    if set(map(type, posts)) <= {str}:
        return posts, sizes
    for row, post in zip(owners_of(sizes).tolist(), posts, strict=True):
        if not isinstance(post, str) and _is_nested(post):
            table.refuse(row, f"a post is a {type(post).__name__}, not text.")
    return list(map(as_text, posts)), sizes


def _as_written(table: Table, texts: list[str], one_a_row: bool) -> tuple[list[str], str | None]:
    """Undo what an export did, and find its separator. Where a row is one post, it has none."""
    if _mostly(_PRINTED_LIST.fullmatch, texts):
        return [_from_printed_list(table, row, text) for row, text in enumerate(texts)], None
    if one_a_row:
        return texts, None
    if _mostly(_is_wrapped, texts):
        texts = [text[1:-1] if _is_wrapped(text) else text for text in texts]
    piped = any(POST_SEPARATOR in text for text in texts)
    return texts, _SEP_TOKEN if not piped and _mostly(lambda t: _SEP_TOKEN in t, texts) else None


def _mostly(test: Callable[[str], Any], texts: list[str]) -> bool:
    """What most cells have is an export's doing; in a few, it is what people wrote."""
    filled = list(filter(None, texts))
    return 2 * sum(map(bool, map(test, filled))) > len(filled)


def _is_wrapped(text: str) -> bool:
    return len(text) > 1 and text[0] == text[-1] == "'"


def _from_printed_list(table: Table, row: int, text: str) -> str:
    """Read a list of strings as JSON, Python or NumPy prints it."""
    with suppress(SyntaxError, ValueError):
        if not text or _PRINTED_LIST.fullmatch(text):
            items = re.findall(_LITERAL, text, re.VERBOSE)
            is_json = all(item[0] == '"' for item in items) and not re.search(r"\\[xU]", text)
            return POST_GLUE.join(map(json.loads if is_json else ast.literal_eval, items))
    table.refuse(row, "the posts are not a list of strings, as the other rows' are.")


def read_types(table: Table, columns: Sequence[int], one_means: str | None) -> np.ndarray:
    if len(columns) == 1:
        cells = table.texts(columns[0])
    else:
        letters = [
            _letters(table, column, trait, one_means)
            for column, trait in zip(columns, TRAITS, strict=True)
        ]
        cells = list(map("".join, zip(*letters, strict=True)))
    types = {cell: normalize_type(cell) for cell in dict.fromkeys(cells)}
    for cell in (cell for cell, code in types.items() if code is None):
        problem = (
            f"{cell[:40]!r} is not one of the 16 types" if cell.strip() else "the type is empty"
        )
        cure = "Correct or remove it, or pass type_column=None to read no labels."
        if cell == cells[0] and not table.names:
            cure = f"If this is the header, pass header={table.places[0]}. {cure}"
        table.refuse(cells.index(cell), f"{problem}. {cure}")
    return np.array(list(map(types.__getitem__, cells)), dtype="U4")


def _letters(table: Table, column: int, trait: str, one_means: str | None) -> list[str]:
    name = table.names[column] if table.names else column
    one = next((x for x in (one_means or "").upper() if x in trait), None) or letter_named(name)
    cells, letters = [as_text(cell).strip().lower() for cell in table.columns[column]], {}
    for cell in dict.fromkeys(cells):
        if cell in _BITS and (one is None or one not in trait):
            problem = f"column {name!r} holds {cell}, and nothing says which letter 1 stands for."
            table.refuse(cells.index(cell), f"{problem} Pass the four, as in one_means='INTP'.")
        if cell in _BITS and one:
            letters[cell] = one if _BITS[cell] else trait.replace(one, "")
        elif (letter := letter_named(cell)) and letter in trait:
            letters[cell] = letter
        else:
            table.refuse(
                cells.index(cell),
                f"column {name!r} holds {cell[:40]!r}, not {trait[0]} or {trait[1]}.",
            )
    return list(map(letters.__getitem__, cells))
