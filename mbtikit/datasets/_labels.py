"""Read types, classes and numbers out of a table's cells."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mbtikit._core.input_error import Option
from mbtikit._core.mbti import TRAITS
from mbtikit.datasets._reading.names import letter_named, type_in
from mbtikit.datasets._reading.table import Table

_LONGEST_LABEL = 200
_BITS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
# A code such as 007 is no number.
_is_number = re.compile(r"[-+−]?(?!0\d)(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?").fullmatch
_may_be_thousands = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}").fullmatch
_is_dressed_number = re.compile(r"[-($€£]*[1-9][\d\s.,']*[-)%]?|\(?0[.,]\d+[-)%]").fullmatch
_is_range = re.compile(r"\d+ ?[-–] ?\d+|\d+\+").fullmatch
_is_missing = re.compile(r"(?i)|nan|#?n/a|null").fullmatch


def read_types(table: Table, columns: list[int], one_means: str | None) -> np.ndarray:
    """Return each row's type, from one column or from the four traits'."""
    if len(columns) > 1:
        pairs = zip(columns, TRAITS, strict=True)
        return reduce(np.char.add, (_letters(table, *pair, one_means) for pair in pairs))
    table.refuse_any(table.where(columns[0], pc.equal, ""), "the type is empty.")
    cure = "Correct it, or pass {} for other labels, or {} for none."
    problem = "{cell} in column {name} is not one of the 16 types."
    return _read(table, columns[0], type_in, problem, cure, "label_column", ("type_column", None))


def read_labels(table: Table, column: int) -> np.ndarray:
    """Return each row's label: numbers if the column holds numbers, else text."""
    codes, cells = table.distinct(column)
    _read(table, column, lambda x: None if _is_missing(x) else x, "{name} is empty.", "Fill it in.")
    is_long = table.where(column, lambda x: pc.greater(pc.utf8_length(x), _LONGEST_LABEL))
    table.refuse_any(is_long, f"{table.name(column)!r} is too long for a label.")
    numeric = [cell for cell in cells if _is_number(cell) or _is_dressed_number(cell)]
    if 2 * len(numeric) <= len(cells) or any(map(_is_range, cells)):
        require_one_spelling(table, column, codes, cells, "Write it one way.")
        return np.array(cells)[codes]
    problem = "{cell} in {name} is no number."
    _read(table, column, lambda x: x if _is_number(x) else None, problem, "Write it as in -1234.5.")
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


def require_one_spelling(
    table: Table, column: int, codes: np.ndarray, cells: list[str], cure: str, *options: Option
) -> None:
    """Refuse distinct `cells` that differ only in case, Unicode form or a final full stop."""
    seen: dict[str, str] = {}
    for code, cell in enumerate(cells):
        earlier = seen.setdefault(unicodedata.normalize("NFKC", cell).casefold().rstrip("."), cell)
        if earlier != cell:
            problem = f"{cell[:40]!r} in {table.name(column)!r} was {earlier[:40]!r} earlier."
            table.refuse_any(codes == code, problem, cure, *options)


def as_target(table: Table, labels: dict[int, np.ndarray]) -> np.ndarray | pd.DataFrame | None:
    if len(labels) > 1:
        return pd.DataFrame({table.names[c] if table.names else c: x for c, x in labels.items()})
    return next(iter(labels.values()), None)


def label_of_each(
    table: Table, ids: list[str], owners: np.ndarray, by_row: np.ndarray
) -> np.ndarray:
    first_rows = np.empty(len(ids), np.int64)
    first_rows[owners[::-1]] = np.arange(len(owners))[::-1]
    labels = by_row[first_rows]
    if (changed := by_row != labels[owners]).any():
        owner = owners[row := int(changed.argmax())]
        problem = f"author {ids[owner][:40]!r} is {by_row[row]} here but {labels[owner]} earlier."
        table.refuse(row, problem, "Give each author one label, or pass another {}.", "id_column")
    return labels


def _letters(table: Table, column: int, trait: str, one_means: str | None) -> np.ndarray:
    given = (letter for letter in (one_means or "").upper() if letter in trait)
    one = next(given, None) or letter_named(str(table.name(column))) or "?"

    def letter_in(cell: str) -> str | None:
        if cell.lower() in _BITS and one in trait:
            return one if _BITS[cell.lower()] else trait.replace(one, "")
        return letter if (letter := letter_named(cell)) and letter in trait else None

    if one not in trait and table.distinct(column)[1][0].lower() in _BITS:
        problem = f"nothing says which letter 1 stands for in column {table.name(column)!r}."
        table.refuse(0, problem, "Pass the four, as in {}.", ("one_means", "INTP"))
    problem = f"column {{name}} holds {{cell}}, not {trait[0]} or {trait[1]}."
    return _read(table, column, letter_in, problem, "")


def _read(
    table: Table,
    column: int,
    read: Callable[[str], str | None],
    problem: str,
    cure: str,
    *options: Option,
) -> np.ndarray:
    """Read each distinct cell once, and refuse the first for which `read` gives None."""
    codes, cells = table.distinct(column)
    if None in (values := list(map(read, cells))):
        bad = values.index(None)
        problem = problem.format(cell=repr(cells[bad][:40]), name=repr(table.name(column)))
        table.refuse_any(codes == bad, problem, cure, *options)
    return np.array(values)[codes]
