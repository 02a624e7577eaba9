"""Read the corpora of the PAN author-profiling tasks."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from sklearn.utils import Bunch

from mbtikit._core import rules
from mbtikit.datasets._decoding import open_text

_GENDERS = {"female": "female", "f": "female", "male": "male", "m": "male", "bot": "bot"}


def load_pan(
    folder: str | os.PathLike[str], *, column: str | int | None = "gender", return_X_y: bool = False
) -> Any:
    """Read one language of a PAN author-profiling corpus.

    The folder, or its ``text`` subfolder, holds an XML file for each author. The truth file,
    ``truth.txt`` or else the folder's only .txt file, has ``author:::label:::...`` lines.

    Parameters
    ----------
    folder : str or path-like
        The folder of one language.
    column : "gender", int or None, default="gender"
        The label: the column that holds genders, or a column by number, 1 being the first after
        the author. None reads no truth file.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    users : Bunch
        `data` (a list of posts for each author), `target` (an array of strings, or None) and
        `ids` (the file names without .xml, sorted).
    """
    (rules.one_of("gender", None) | rules.integer(1)).check("column", column)
    folder = Path(folder)
    texts = folder / "text" if (folder / "text").is_dir() else folder
    files = {path.stem: path for path in _visible(texts, ".xml")}
    if not files:
        raise FileNotFoundError(f"{texts} holds no .xml files. Pass the folder of one language.")
    ids = list(files)
    target = None if column is None else _labels(_truth_file(folder), ids, column)
    data = [_documents(path) for path in files.values()]
    return (data, target) if return_X_y else Bunch(data=data, target=target, ids=ids)


def _visible(folder: Path, suffix: str) -> list[Path]:
    # Archives made on macOS hold a hidden "._name" beside each file.
    names = (name for name in sorted(os.listdir(folder)) if not name.startswith("."))
    return [folder / name for name in names if name.lower().endswith(suffix)]


def _truth_file(folder: Path) -> Path:
    candidates = _visible(folder, ".txt")
    named = [path for path in candidates if path.stem.lower() in ("truth", folder.resolve().name)]
    if len(chosen := named or candidates) != 1:
        raise FileNotFoundError(
            f"{folder} needs one truth file, such as truth.txt, but has "
            f"{[path.name for path in chosen]}. For unlabelled authors, pass column=None."
        )
    return chosen[0]


def _labels(path: Path, ids: list[str], column: str | int) -> np.ndarray:
    truth: dict[str, list[str]] = {}
    for number, line in enumerate(open_text(path.read_bytes(), path), 1):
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
    # A column counts only if every author has it.
    columns = list(zip(*(truth[author] for author in ids), strict=False))
    if isinstance(column, str):
        for values in columns:
            if all(value.lower() in _GENDERS for value in values):
                return np.array([_GENDERS[value.lower()] for value in values])
        raise ValueError(f"No column of {path} holds only genders. Choose one, as in column=1.")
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
    except ElementTree.ParseError as error:
        raise ValueError(f"{path} is not a PAN author file: {error}.") from None
    if root.tag != "author":
        raise ValueError(f"{path} is not a PAN author file: its root is <{root.tag}>.")
    # PAN 2013 calls its documents conversations.
    texts = (
        "".join(element.itertext()) if len(element) else element.text or ""
        for element in root.iter()
        if element.tag in ("document", "conversation")
    )
    return list(filter(None, map(str.strip, texts)))
