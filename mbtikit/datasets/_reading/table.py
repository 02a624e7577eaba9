"""Columns of text, whose rows can say where they stood."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NoReturn, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core import limits
from mbtikit._core.input_error import InputError, Option
from mbtikit._core.ragged import factorize
from mbtikit._core.users import POST_GLUE
from mbtikit.datasets._reading.files import File

_SAMPLED_ROWS, _SAMPLED_BYTES, _ROWS_PER_BATCH = 50, 2**22, 2000
_Row = TypeVar("_Row")


@dataclass(frozen=True)
class Table:
    """Every cell is text. In a list, `POST_GLUE` precedes each item; what is not text is null.

    `names` is empty without a header. `rows` are those still in use, which spares a copy of the
    columns. `place` finds a row's line, and may be slow. `left_out` counts by reason.
    """

    source: str
    names: list[str]
    columns: list[pa.ChunkedArray]
    rows: np.ndarray
    place: Callable[[int], str]
    left_out: dict[str, int] = field(default_factory=dict)
    is_writing: bool = False

    def name(self, column: int) -> str | int:
        return self.names[column][:60] if self.names else column

    def sample(self, column: int) -> list[str]:
        """Return the first cells that are not blank."""
        cells = (self.columns[column][row] for row in self.rows[:_SAMPLED_ROWS].tolist())
        starts = (cell.as_buffer()[:_SAMPLED_BYTES] for cell in cells if cell.is_valid)
        return list(filter(None, (str(start, "utf-8", "ignore").strip() for start in starts)))

    def where(self, column: int, test: Callable[..., pa.ChunkedArray], *args: object) -> np.ndarray:
        return test(self.columns[column], *args).fill_null(False).to_numpy()[self.rows]

    def distinct(self, column: int) -> tuple[np.ndarray, list[str]]:
        """Return each row's index among the column's distinct, trimmed values, and those."""
        cells = pc.utf8_trim_whitespace(self.columns[column].fill_null("")).combine_chunks()
        codes, values = factorize(cells if len(self.rows) == len(cells) else cells.take(self.rows))
        texts = values.to_numpy(zero_copy_only=False).tolist()
        if (composed := [unicodedata.normalize("NFC", text) for text in texts]) == texts:
            return codes, texts
        merged, values = factorize(text_array(composed))  # é has two spellings that look the same
        return merged[codes], values.to_pylist()

    def without(self, dropped: np.ndarray, reason: str) -> Table:
        if dropped.all():
            raise ValueError(f"{self.source} has no users, only {reason}.")
        counted = {reason: int(dropped.sum())} if dropped.any() else {}
        return replace(self, rows=self.rows[~dropped], left_out=self.left_out | counted)

    def refuse(self, row: int, problem: str, cure: str = "", *options: Option) -> NoReturn:
        place = self.place(int(self.rows[row]))
        raise InputError(f"{self.source}, {place}: {problem}", cure, *options)

    def refuse_any(self, bad: np.ndarray, problem: str, cure: str = "", *options: Option) -> None:
        if bad.any():
            self.refuse(int(bad.argmax()), problem, cure, *options)

    def require_text(self, column: int, *, or_lists: bool = False) -> None:
        name = self.name(column)
        problem = f"{name!r} is missing, or is not text. For a field in it, write '{name}.field'."
        self.refuse_any(self.where(column, pc.is_null), problem)
        if not or_lists:
            self.refuse_any(self.where(column, pc.starts_with, POST_GLUE), f"{name!r} is a list.")


def text_array(cells: Sequence[str | None]) -> pa.Array:
    try:
        return pa.array(cells, pa.large_string())
    except UnicodeEncodeError:  # join the halves of an emoji, and replace a lone half
        units = (c.encode("utf-16", "surrogatepass") if isinstance(c, str) else None for c in cells)
        return text_array([unit.decode("utf-16", "replace") if unit else None for unit in units])


def in_batches(rows: Iterable[_Row]) -> Iterator[list[_Row]]:
    remaining = iter(rows)
    return iter(lambda: list(islice(remaining, _ROWS_PER_BATCH)), [])


def gather(file: File, batches: Iterable[pa.Table]) -> pa.Table:
    """Put batches end to end, stopping as soon as they pass the file's limit."""
    kept, size = [], 0
    for batch in batches:
        file.check_size(size := size + batch.nbytes + limits.BYTES_PER_ROW * len(batch))
        kept.append(batch)
    if not any(map(len, kept)):
        raise ValueError(f"{file.name} has no users.")
    return pa.concat_tables(kept, promote_options="default")
