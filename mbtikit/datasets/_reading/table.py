"""Columns of text, what their names mean, and where their rows stood."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core import limits
from mbtikit._core.mbti import TRAITS, normalize_type
from mbtikit._core.messages import InputError, Option
from mbtikit._core.ragged import factorize, strings
from mbtikit.datasets._reading.files import File

ROWS_PER_BATCH = 2000
_SAMPLED_ROWS, _SAMPLED_BYTES = 50, 2**22

# What a column holds, going by the `plain` form of its name.
_KINDS = {
    "posts": r"(post|text|body|comment|tweet|content|message|essay|status|(post|full|tweet)text"
    r"|commentbody)s?\d*",
    "type": "type|label|class|target|[a-z]*(mbti|personality)(type|result|label|mbti)*",
    "author": "((post|comment|tweet)s?)?(author|user|writer|participant|respondent|sender|speaker)"
    "(id|name)?|uid|authid|(screen|nick)name|handle|from(id)?",
    "id": "id|name",  # two people may share one
    "index": "|unnamed0|index|indexlevel0",
    "of_a_post": "permalink|date(time)?|timestamp|created(at|utc)?|(post|comment|tweet|message)id",
    "board": r"\w*(subreddit|board|forum|channel|community|topic|thread)(name|id)?|sub",
    "category": "gender|sex|age|agegroup|country|lang|language|source|split|year|score|like"
    r"|\w*(type|label|class|target|mbti)\w*",
}
_KIND = re.compile("|".join(f"(?P<{kind}>({names})s?)" for kind, names in _KINDS.items()))
_STEMS = {"E": "extr[ao]ver", "S": "sens|observant", "T": "think", "J": "judg"}
_STEMS |= {"I": "introver", "N": "intuit", "F": "feel", "P": "perc[ei]|prospect"}
_LETTER = re.compile(
    "|".join(f"(?P<{x}>(is)?({x.lower()}|({stem})[a-z]{{0,5}}))" for x, stem in _STEMS.items())
)


def plain(name: str) -> str:
    """Return a name without its case, width, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:100]).casefold())


def type_in(cell: str) -> str | None:
    return normalize_type(unicodedata.normalize("NFKC", cell)) if len(cell) < 100 else None


def letter_named(word: str) -> str | None:
    """Return the trait letter that "I", "is_I", "introverted" and the like stand for."""
    return match.lastgroup if (match := _LETTER.fullmatch(plain(word))) else None


def kind_of(name: str) -> str | None:
    """Return a key of `_KINDS`, or the trait of a name like "I/E", "E vs. I" or "introverted"."""
    field = name if " " in name else name.rpartition(".")[2]
    letters = letter_named(field) or plain(field).replace("vs", "").upper()
    for trait in TRAITS:
        if letters in (*trait, trait, trait[::-1]):
            return trait
    return match.lastgroup if (match := _KIND.fullmatch(plain(name))) else None


def is_heading(cell: str) -> bool:
    """Say whether a cell is a name that marks its row as the header."""
    is_like_a_name = 1 < len(cell) < 30 and cell[-1] not in ".!" and len(plain(cell)) > 1
    return is_like_a_name and kind_of(cell) in ("posts", "type", "author", "id", *TRAITS)


@dataclass(eq=False)
class Column:
    """Every cell is text. In a list, `POST_GLUE` precedes each item; what is not text is null."""

    name: str | int  # its position, if the table has no header
    cells: pa.ChunkedArray

    def __str__(self) -> str:
        return f"{self.name!r:.60}"

    @cached_property
    def kind(self) -> str | None:
        return kind_of(self.name) if isinstance(self.name, str) else None

    @cached_property
    def sample(self) -> list[str]:
        """The first cells that are not blank."""
        rows = np.flatnonzero(pc.binary_length(self.cells).fill_null(0))[:_SAMPLED_ROWS]
        return list(filter(None, (self.start_of(row).strip() for row in rows.tolist())))

    @cached_property
    def holds_types(self) -> bool:
        if self.kind in ("posts", "author"):
            return False
        return 2 * sum(type_in(cell) is not None for cell in self.sample) >= len(self.sample) > 0

    def start_of(self, row: int) -> str:
        return str(self.cells[row].as_buffer()[:_SAMPLED_BYTES], "utf-8", "ignore")

    def mostly(self, test: Callable[[str], object]) -> bool:
        return 2 * sum(map(bool, map(test, self.sample))) > len(self.sample)

    def where(self, test: Callable[..., pa.ChunkedArray], *args: object) -> np.ndarray:
        return test(self.cells, *args).fill_null(False).to_numpy()

    def distinct(self) -> tuple[np.ndarray, list[str]]:
        """Return each row's index among the distinct, trimmed cells, and those."""
        codes, cells = factorize(self.cells.fill_null("").combine_chunks())
        # é has two spellings that look the same.
        texts = [unicodedata.normalize("NFC", x.strip()) for x in cells.to_numpy(False).tolist()]
        merged, cells = factorize(strings(texts))
        return merged[codes], cells.to_numpy(False).tolist()


@dataclass
class Table:
    """`place` says where a row stood in the source, as in "line 7". It may read the file again."""

    source: str
    columns: list[Column]
    place: Callable[[int], str]
    is_writing: bool = False
    is_grid: bool = False  # CSV or a sheet, which may have blank rows, totals and more headers
    left_out: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.columns or not len(self.columns[0].cells):
            raise ValueError(f"{self.source} has no users.")
        self.has_header = isinstance(self.columns[0].name, str)
        self.rows = np.arange(len(self.columns[0].cells))

    def leave_out(self, dropped: np.ndarray, reason: str) -> None:
        if dropped.all():
            raise ValueError(f"{self.source} has no users, only {reason}.")
        if dropped.any():
            self.left_out[reason], self.rows = int(dropped.sum()), self.rows[~dropped]
            for column in self.columns:
                column.cells = column.cells.filter(~dropped)
                vars(column).pop("sample", None)

    def refuse(self, row: int, problem: str, cure: str = "", *options: Option) -> NoReturn:
        place = self.place(int(self.rows[row]))
        raise InputError(f"{self.source}, {place}: {problem}", cure, *options)

    def refuse_any(self, bad: np.ndarray, problem: str, cure: str = "", *options: Option) -> None:
        if bad.any():
            self.refuse(int(bad.argmax()), problem, cure, *options)


def text_array(cells: Sequence[str | None]) -> pa.Array:
    try:
        return pa.array(cells, pa.large_string())
    except UnicodeEncodeError:  # join the halves of an emoji, and replace a lone half
        units = (None if cell is None else cell.encode("utf-16", "surrogatepass") for cell in cells)
        return text_array([unit.decode("utf-16", "replace") if unit else None for unit in units])


def gather(file: File, batches: Iterable[pa.Table]) -> pa.Table:
    """Put batches end to end, stopping as soon as they pass the file's limit."""
    kept, size = [], 0
    for batch in batches:
        file.check_size(size := size + batch.nbytes + limits.BYTES_PER_ROW * len(batch))
        kept.append(batch)
    if not any(map(len, kept)):
        raise ValueError(f"{file.name} has no users.")
    return pa.concat_tables(kept, promote_options="default")
