"""Read word vectors from fastText's and GloVe's files, or from a hub repository."""

import io
import os
import re
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
lazy from huggingface_hub import hf_hub_download

from mbtikit._core.files import DECOMPRESSION_ERRORS, DECOMPRESSORS
from mbtikit._core.ragged import factorize, strings
from mbtikit.text._counting.lexicon import lexicon_of
from mbtikit.text._vectors.binary import read_binary
from mbtikit.text._vectors.word_vectors import Subwords, WordVectors

_BINARY = (".bin", ".ftz")
_FILE_ENDINGS = (".vec", ".txt", ".zip", *_BINARY, *DECOMPRESSORS)
_REPOSITORY = re.compile(r"[\w-]+/[\w.-]+")


def read_vectors(source: str | os.PathLike[str], *, subwords: bool) -> WordVectors:
    path = Path(source)
    if not path.is_file():
        is_name = isinstance(source, str) and _REPOSITORY.fullmatch(source)
        if not is_name or path.suffix.lower() in _FILE_ENDINGS:
            raise FileNotFoundError(
                f"vectors={source!r} is neither a .bin, .vec or GloVe file nor a hub repository "
                "such as 'facebook/fasttext-en-vectors'."
            )
        path = Path(hf_hub_download(str(source), "model.bin"))
    try:
        return _read_file(path, subwords)
    except (ValueError, *DECOMPRESSION_ERRORS) as error:
        raise ValueError(f"{path} cannot be read as word vectors: {error}.") from None


def _read_file(path: Path, with_subwords: bool) -> WordVectors:
    name = Path(path.name.lower())
    if name.suffix == ".zip":
        raise ValueError("it is an archive. Unpack it, and name one of its files")
    decompressor = DECOMPRESSORS.get(name.suffix)
    with decompressor(path) if decompressor else path.open("rb") as file:
        if not (name.stem if decompressor else name.name).endswith(_BINARY):
            return _read_text(file)
        words, vectors, subwords = read_binary(file)
    return _table(words, vectors, subwords if with_subwords else None)


def _table(words: list[str], vectors: np.ndarray, subwords: Subwords | None) -> WordVectors:
    ids, distinct = factorize(strings(words))
    if len(distinct) < len(words):
        vectors = vectors[np.unique(ids, return_index=True)[1]]
    return WordVectors(words=lexicon_of(distinct), vectors=vectors, subwords=subwords)


def _read_text(stream: BinaryIO) -> WordVectors:
    """Read "word 0.1 0.2 ..." lines, after an optional "count size" line."""
    words, vectors = [], []
    with io.TextIOWrapper(stream, "utf-8-sig", errors="replace", newline="\n") as file:
        lines = ((number, line.rstrip()) for number, line in enumerate(file, 1) if line.strip())
        first = next(lines, (1, ""))
        header = re.fullmatch(r"(\d+) (\d+)", first[1])
        size = int(header[2]) if header else first[1].count(" ")
        for number, line in lines if header else chain([first], lines):
            # From the right, because some of GloVe's words hold spaces.
            word, *values = line.rsplit(" ", size)
            try:
                vector = np.array(values, np.float32)
            except ValueError:
                vector = np.empty(0, np.float32)
            if not size or len(vector) != size or not np.isfinite(vector).all():
                raise ValueError(f"line {number} is not a word and {size or 'some'} numbers")
            words.append(word)
            vectors.append(vector)
    if header and len(words) != int(header[1]):
        raise ValueError(f"it holds {len(words)} words, but its first line says {header[1]}")
    return _table(words, np.stack(vectors), None)
