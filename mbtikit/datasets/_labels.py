"""Read types, classes and numbers out of a table's cells."""

import re
import unicodedata
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mbtikit._core.mbti import TRAITS
from mbtikit._core.messages import Option
from mbtikit._core.users import POST_GLUE
from mbtikit.datasets._reading.options import Options
from mbtikit.datasets._reading.table import Column, Table, letter_named, type_in

type Labels = np.ndarray | pd.DataFrame | None

_LONGEST_LABEL = 200
_BITS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
# A code such as 007 is no number.
_is_number = re.compile(r"[-+−]?(?!0\d)(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?").fullmatch
_is_dressed_number = re.compile(r"[-($€£]*[1-9][\d\s.,']*[-)%]?|\(?0[.,]\d+[-)%]").fullmatch
_may_be_thousands = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}").fullmatch
_is_range = re.compile(r"\d+ ?[-–] ?\d+|\d+\+").fullmatch
_is_missing = re.compile(r"(?i)|nan?|#?n/a|null|\?").fullmatch


def read_target(
    table: Table, columns: list[Column], owners: np.ndarray, ids: list[str], options: Options
) -> Labels:
    """Return each user's labels. Row ``i`` of the table belongs to ``ids[owners[i]]``."""

    def by_user(by_row: np.ndarray) -> np.ndarray:
        labels = by_row[np.unique(owners, return_index=True)[1]]
        if (changed := by_row != labels[owners]).any():
            user = owners[row := int(changed.argmax())]
            problem = f"author {ids[user][:40]!r} is {by_row[row]} here but {labels[user]} earlier."
            cure = "Give each author one label, or pass another {}."
            table.refuse(row, problem, cure, "id_column")
        return labels

    for column in columns:
        require_text(table, column)
    if options.label_column is None:
        return by_user(_types(table, columns, options.one_means)) if columns else None
    labels = {column.name: by_user(_classes_or_numbers(table, column)) for column in columns}
    return pd.DataFrame(labels) if len(labels) > 1 else labels[columns[0].name]


def require_text(table: Table, column: Column, *, or_lists: bool = False) -> None:
    if column.cells.null_count:
        cure = f"For a field in it, write '{column.name}.field'."
        table.refuse_any(column.where(pc.is_null), f"{column} is missing, or is not text. {cure}")
    if not or_lists and not table.is_grid:
        table.refuse_any(column.where(pc.starts_with, POST_GLUE), f"{column} is a list.")


def require_one_spelling(
    table: Table, column: Column, codes: np.ndarray, cells: list[str], cure: str, *options: Option
) -> None:
    """Refuse distinct `cells` that differ only in case, Unicode form or a final full stop."""
    seen: dict[str, str] = {}
    for code, cell in enumerate(cells):
        earlier = seen.setdefault(unicodedata.normalize("NFKC", cell).casefold().rstrip("."), cell)
        if earlier != cell:
            problem = f"{cell[:40]!r} in {column} was {earlier[:40]!r} earlier."
            table.refuse_any(codes == code, problem, cure, *options)


def _types(table: Table, columns: list[Column], one_means: str | None) -> np.ndarray:
    """Return each row's type, from one column or from the four traits'."""
    if len(columns) > 1:
        pairs = zip(columns, TRAITS, strict=True)
        return reduce(np.char.add, (_letters(table, *pair, one_means) for pair in pairs))
    cure = "Correct it, or pass {} for other labels, or {} for none."
    options = "label_column", ("type_column", None)
    table.refuse_any(columns[0].where(pc.equal, ""), "the type is empty.", cure, *options)
    return _read(table, columns[0], type_in, "one of the 16 types", cure, *options)


def _letters(table: Table, column: Column, trait: str, one_means: str | None) -> np.ndarray:
    given = (letter for letter in (one_means or "").upper() if letter in trait)
    one = next(given, None) or letter_named(str(column.name)) or "?"
    if one not in trait and column.mostly(lambda cell: cell.lower() in _BITS):
        problem = f"nothing says which letter 1 stands for in column {column}."
        table.refuse(0, problem, "Pass the four, as in {}.", ("one_means", "INTP"))

    def letter_in(cell: str) -> str | None:
        if cell.lower() in _BITS and one in trait:
            return one if _BITS[cell.lower()] else trait.replace(one, "")
        return letter if (letter := letter_named(cell)) and letter in trait else None

    return _read(table, column, letter_in, " or ".join(trait))


def _classes_or_numbers(table: Table, column: Column) -> np.ndarray:
    """Return each row's label: numbers if the column holds numbers, else text."""
    codes, cells = column.distinct()
    _read(table, column, _as_label, "a label: it is empty, stands for none, or is too long")
    is_numeric = np.array([bool(_is_number(cell) or _is_dressed_number(cell)) for cell in cells])
    if is_numeric[codes].mean() <= 0.5 or any(map(_is_range, cells)):
        require_one_spelling(table, column, codes, cells, "Write it one way.")
        return np.array(cells)[codes]
    _read(table, column, lambda x: x if _is_number(x) else None, "a number such as -1234.5")
    numbers = np.array([float(cell.replace(",", ".").replace("−", "-")) for cell in cells])
    marked = np.array([bool(re.search("[.,eE]", cell)) for cell in cells])
    # 3.125 is a score beside 3 or 4.5, but not beside 31 or 4,5.
    for mark in ",.":
        with_mark = [cell for cell in cells if mark in cell]
        if with_mark and all(map(_may_be_thousands, with_mark)):
            is_dwarfed = abs(numbers[~marked]).max(initial=0) > 3 * abs(numbers[marked]).max()
            if is_dwarfed or "," in "".join(cells):
                problem = f"{with_mark[0]!r} may have decimals or thousands. Write it as in 1234.5."
                table.refuse_any(codes == cells.index(with_mark[0]), problem)
    return numbers.astype(float if marked.any() or abs(numbers).max() > 2**53 else np.int64)[codes]


def _as_label(cell: str) -> str | None:
    return None if _is_missing(cell) or len(cell) > _LONGEST_LABEL else cell


def _read(
    table: Table, column: Column, read: Callable[[str], str | None], wanted: str, *cure: Any
) -> np.ndarray:
    """Read each distinct cell once, and refuse the first for which `read` gives None."""
    codes, cells = column.distinct()
    if None in (values := list(map(read, cells))):
        bad = values.index(None)
        problem = f"{cells[bad][:40]!r} in column {column} is not {wanted}."
        table.refuse_any(codes == bad, problem, *cure)
    return np.array(values)[codes]
