"""Read word vectors from fastText's and GloVe's files, or from a hub repository."""

import io
import os
import re
import struct
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
lazy from huggingface_hub import hf_hub_download

from mbtikit._core.files import DECOMPRESSION_ERRORS, DECOMPRESSORS
from mbtikit._core.ragged import factorize, strings
from mbtikit.text._counting.vocabulary import lexicon_of
from mbtikit.text._vectors.word_vectors import Subwords, WordVectors, subword_sums

_BINARY = (".bin", ".ftz")
_FILE_ENDINGS = (".vec", ".txt", ".zip", *_BINARY, *DECOMPRESSORS)
_REPOSITORY = re.compile(r"[\w-]+/[\w.-]+")

_MAGIC, _VERSIONS = 793712314, (11, 12)
_SUPERVISED = 3
_END_OF_LINE = "</s>"  # the one word without subwords
_ROWS_PER_BLOCK = 4096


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
        words, vectors, subwords = _read_binary(file)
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


def _read_binary(file: BinaryIO) -> tuple[list[str], np.ndarray, Subwords | None]:
    """Return the words, their vectors and the subwords. EOFError means that the file is cut."""
    magic, version = _unpack(file, "<2i")
    if magic != _MAGIC or version not in _VERSIONS:
        raise ValueError("it is not a fastText model. Save word2vec's vectors as text")
    size, kind, n_buckets, shortest, longest = _unpack(file, "<i24x4i12x")
    n_entries, n_words, n_pruned = _unpack(file, "<2i12xq")
    words = [_read_word(file) for _ in range(n_entries)][:n_words]
    if n_pruned >= 0 or _unpack(file, "?")[0]:
        raise ValueError("it is a quantised model. Use the .bin file that it was made from")
    if _unpack(file, "<2q") != (n_words + n_buckets, size):
        raise ValueError("its matrix does not fit its dictionary")
    vectors = np.empty((n_words, size), np.float32)
    for start, block in _blocks(file, n_words, size):
        vectors[start : start + len(block)] = block
    if not (n_buckets and longest) or (version == _VERSIONS[0] and kind == _SUPERVISED):
        return words, vectors, None
    buckets, by_bucket = _filled_rows(file, n_buckets, size)
    subwords = Subwords(
        shortest=shortest, longest=longest, n_buckets=n_buckets, buckets=buckets, vectors=by_bucket
    )
    _average_with_subwords(words, vectors, subwords)
    return words, vectors, subwords


def _read(file: BinaryIO, n_bytes: int) -> bytes:
    if len(data := file.read(n_bytes)) < n_bytes:
        raise EOFError("it is cut short")
    return data


def _unpack(file: BinaryIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, _read(file, struct.calcsize(layout)))


def _read_word(file: BinaryIO) -> str:
    word = b"".join(iter(lambda: _read(file, 1), b"\0"))
    _read(file, 9)  # its count and its kind
    return word.decode(errors="replace")


def _blocks(file: BinaryIO, n_rows: int, size: int) -> Iterator[tuple[int, np.ndarray]]:
    for start in range(0, n_rows, _ROWS_PER_BLOCK):
        rows = min(_ROWS_PER_BLOCK, n_rows - start)
        yield start, np.frombuffer(_read(file, 4 * rows * size), "<f4").reshape(rows, size)


def _filled_rows(file: BinaryIO, n_rows: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers and the values of the rows that are not zero."""
    numbers, values, count = np.empty(n_rows, np.int64), np.empty((n_rows, size), np.float32), 0
    for start, block in _blocks(file, n_rows, size):
        filled = np.flatnonzero(block.any(axis=1))
        place = slice(count, count := count + len(filled))
        numbers[place], values[place] = start + filled, block[filled]
    # The unused rows take no memory, because their pages were never written to.
    return numbers[:count], values[:count]


def _average_with_subwords(words: list[str], vectors: np.ndarray, subwords: Subwords) -> None:
    """Turn each word's own row into its vector: the mean of that row and its subwords'."""
    for start in range(0, len(words), _ROWS_PER_BLOCK):
        rows = slice(start, start + _ROWS_PER_BLOCK)
        sums, counts = subword_sums(strings(words[rows]), subwords)
        has_subwords = np.array([word != _END_OF_LINE for word in words[rows]])[:, None]
        vectors[rows] = np.where(has_subwords, (vectors[rows] + sums) / (1 + counts), vectors[rows])
