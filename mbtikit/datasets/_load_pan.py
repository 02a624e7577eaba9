"""Read the corpora of the PAN author-profiling tasks."""

import html
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from mbtikit._core import rules
from mbtikit._core.messages import InputError
from mbtikit._core.ragged import strings
from mbtikit.datasets._labels import read_target
from mbtikit.datasets._reading.files import File
from mbtikit.datasets._reading.options import ColumnKey, ColumnKeys, Options
from mbtikit.datasets._reading.table import Column, Table
from mbtikit.datasets._users import LoadedUsers, loader

_GENDERS = {"female": "female", "f": "female", "male": "male", "m": "male", "bot": "bot"}
_NUMBERS = rules.Rule(
    "a list of such integers",
    lambda value: isinstance(value, list) and all(map(rules.integer(1).accepts, value or [0])),
)
_LABELS_IN_NAME = re.compile(r".+_[a-z]{2}_(\d0s)_(female|male)")
_LINE_BREAK = re.compile(r"(?i)<(?:br|/p|/div|/li)\s*/?>;?")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")


@loader
def load_pan(
    folder: str | os.PathLike[str],
    *,
    column: ColumnKey | Sequence[int] | None = "gender",
    return_X_y: bool = False,
) -> Any:
    """Read one language of a PAN author-profiling corpus.

    The folder, or its ``text`` subfolder, holds an XML file for each author. The truth file,
    ``truth.txt``, the folder's only .txt file or ``en.txt`` beside ``en``, has
    ``author:::label:::...`` lines. PAN 2013 has none: its files' names end in age and gender.

    Parameters
    ----------
    folder : str or path-like
        The folder of one language.
    column : "gender", int, a list of ints, or None, default="gender"
        The label: the column that holds genders, or a column by number, 1 being the first after
        the author. A list is read as `load_users` reads its `label_column`. None reads no labels.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    users : Bunch
        `data` (a list of posts for each author), `target` (an array of strings, or None) and
        `ids` (the file names without .xml, sorted).
    """
    users = read_pan(Path(folder), column)
    return (users.data, users.target) if return_X_y else users


def author_files(folder: Path) -> list[Path]:
    return _visible(folder / "text" if (folder / "text").is_dir() else folder, ".xml")


def read_pan(folder: Path, column: ColumnKeys | None) -> LoadedUsers:
    (rules.one_of("gender", None) | rules.integer(1) | _NUMBERS).check("column", column)
    if not (files := author_files(folder)):
        raise FileNotFoundError(f"{folder} holds no .xml files. Pass the folder of one language.")
    ids = [path.stem for path in files]
    users = LoadedUsers(data=list(map(_documents, files)), target=None, ids=ids)
    if column is None:
        return users.described(["labels: none"])
    names = [match.groups() for match in map(_LABELS_IN_NAME.fullmatch, ids) if match]
    source = "the files' names" if len(names) == len(ids) else _truth_file(folder)
    rows = _read_truth(source, ids) if isinstance(source, Path) else names
    if isinstance(column, str | int | np.integer):
        users.target = _labels(rows, column, source)
    else:
        cells = [pa.chunked_array([strings(_labels(rows, c, source).tolist())]) for c in column]
        table = Table(str(source), list(map(Column, map(str, column), cells)), ids.__getitem__)
        options = Options(label_column=column)
        users.target = read_target(table, table.columns, table.rows, ids, options)
    return users.described([f"labels: {column} of {source}"])


def _visible(folder: Path, suffix: str) -> list[Path]:
    # Archives made on macOS hold a hidden "._name" beside each file.
    names = (name for name in sorted(os.listdir(folder)) if not name.startswith("."))
    return [folder / name for name in names if name.lower().endswith(suffix)]


def _truth_file(folder: Path) -> Path:
    candidates = _visible(folder, ".txt")
    named = [path for path in candidates if path.stem.lower() in ("truth", folder.resolve().name)]
    beside = Path(f"{folder.resolve()}.txt")
    if len(chosen := named or ([beside] if beside.is_file() else candidates)) != 1:
        raise FileNotFoundError(
            f"{folder} needs one truth file, such as truth.txt, but has "
            f"{[path.name for path in chosen]}. For unlabelled authors, pass column=None."
        )
    return chosen[0]


def _read_truth(path: Path, ids: list[str]) -> list[list[str]]:
    truth: dict[str, list[str]] = {}
    for number, line in enumerate(File.at(path).utf8().decode().splitlines(), 1):
        if not line.strip():
            continue
        author, *labels = (field.strip() for field in line.split(":::"))
        if not labels:
            raise ValueError(f"{path}, line {number}: expected author:::label, got {line[:50]!r}.")
        if truth.setdefault(author, labels) != labels:
            raise ValueError(f"{path}, line {number}: {author!r} has other labels earlier.")
    if unlabelled := sorted(set(ids) - set(truth)):
        raise ValueError(
            f"{path} lacks {len(unlabelled)} of the authors, such as {unlabelled[0]!r}."
        )
    if absent := sorted(set(truth) - set(ids)):
        raise ValueError(f"{path} names {len(absent)} authors with no file, such as {absent[0]!r}.")
    return [truth[author] for author in ids]


def _labels(rows: Sequence[Sequence[str]], column: str | int, path: object) -> np.ndarray:
    # A column counts only if every author has it.
    columns = list(zip(*rows, strict=False))
    if isinstance(column, str):
        for values in columns:
            if all(value.lower() in _GENDERS for value in values):
                return np.array([_GENDERS[value.lower()] for value in values])
        problem = f"No column of {path} holds only genders."
        raise InputError(problem, "Choose one, as in {}.", ("column", 1))
    if column > len(columns) or not all(columns[column - 1]):
        raise ValueError(f"Not every line of {path} has a label in column {column}.")
    return np.array(columns[column - 1])


class _NoEntities(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ElementTree.ParseError("it has a DOCTYPE, whose entities are never expanded")


def _documents(path: Path) -> list[str]:
    try:
        root = ElementTree.fromstring(
            path.read_bytes(), ElementTree.XMLParser(target=_NoEntities())
        )
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ValueError(f"{path} is not a PAN author file: {error}.") from None
    if root.tag != "author":
        raise ValueError(f"{path} is not a PAN author file: its root is <{root.tag}>.")
    posts = []
    for element in root.iter():
        if element.tag in ("document", "conversation"):
            text = "".join(element.itertext()) if len(element) else element.text or ""
            # PAN 2013's conversations and PAN 2014's blogs are HTML. In a tweet, "<b>" is text.
            if element.tag == "conversation" or root.get("type") in ("blog", "socialmedia"):
                text = html.unescape(_TAG.sub("", _LINE_BREAK.sub("\n", text)))
            posts.append(text.strip())
    if not posts and "".join(root.itertext()).strip():
        raise ValueError(f"{path} is not a PAN author file: its text is in no <document>.")
    return list(filter(None, posts))
