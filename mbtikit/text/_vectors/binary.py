"""Read fastText's .bin format, as its `FastText::saveModel` writes it.

fastText's own loader also reads the output matrix, and hands out copies, which triples the memory.
"""

import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from mbtikit._core.ragged import strings
from mbtikit.text._vectors.word_vectors import Subwords, subword_sums

_MAGIC, _VERSIONS = 793712314, (11, 12)
_SUPERVISED = 3
_END_OF_LINE = "</s>"  # the one word without subwords
# A word, a zero, its count and its kind.
_ENTRY = re.compile(rb"([^\0]*+)\0.{9}", re.DOTALL)
_BYTES_PER_READ = 1 << 20
_ROWS_PER_BLOCK = 4096


def read_binary(file: BinaryIO) -> tuple[list[str], np.ndarray, Subwords | None]:
    """Return the words, their vectors and the subwords. EOFError means that the file is cut."""
    magic, version = _unpack(file, "<2i")
    if magic != _MAGIC or version not in _VERSIONS:
        raise ValueError("it is not a fastText model. Save word2vec's vectors as text")
    size, kind, n_buckets, shortest, longest = _unpack(file, "<i24x4i12x")
    n_entries, n_words, n_pruned = _unpack(file, "<2i12xq")
    words = _read_entries(file, n_entries)[:n_words]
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


def _read_entries(file: BinaryIO, count: int) -> list[str]:
    entries: list[str] = []
    data, position = b"", 0
    while len(entries) < count:
        if entry := _ENTRY.match(data, position):
            entries.append(entry[1].decode(errors="replace"))
            position = entry.end()
        else:
            data, position = data[position:] + _read(file, 1) + file.read(_BYTES_PER_READ), 0
    file.seek(file.tell() - (len(data) - position))
    return entries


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
    # The system never provides the pages that were not written to.
    return numbers[:count], values[:count]


def _average_with_subwords(words: list[str], vectors: np.ndarray, subwords: Subwords) -> None:
    """Turn each word's own row into its vector: the mean of that row and its subwords'."""
    for start in range(0, len(words), _ROWS_PER_BLOCK):
        rows = slice(start, start + _ROWS_PER_BLOCK)
        sums, counts = subword_sums(strings(words[rows]), subwords)
        has_subwords = np.array([word != _END_OF_LINE for word in words[rows]])[:, None]
        vectors[rows] = np.where(has_subwords, (vectors[rows] + sums) / (1 + counts), vectors[rows])
