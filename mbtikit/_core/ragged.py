"""Many runs of different lengths, held as one flat array and offsets."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse


def offsets_of(sizes: Iterable[int] | np.ndarray) -> np.ndarray:
    """Return where each of several consecutive runs starts, and where the last one ends."""
    counts = sizes if isinstance(sizes, np.ndarray) else np.fromiter(sizes, np.int64)
    offsets = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(dtype=np.int64, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Concatenate ``arange(start, start + size)`` for every pair."""
    offsets = offsets_of(sizes)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)


def owners_of(sizes: np.ndarray) -> np.ndarray:
    """Return the run to which each item belongs."""
    return np.repeat(np.arange(len(sizes)), sizes)


def runs_within(sizes: np.ndarray, budget: int, most: int | None = None) -> Iterator[slice]:
    """Cut items into runs whose sizes add up to at most `budget`, or of one larger item."""
    offsets = offsets_of(sizes)
    start = 0
    while start < len(sizes):
        stop = int(np.searchsorted(offsets, offsets[start] + budget, side="right")) - 1
        stop = min(max(stop, start + 1), start + (most or len(sizes)))
        yield slice(start, stop)
        start = stop


def sparse_rows(
    values: np.ndarray, columns: np.ndarray, offsets: np.ndarray, n_columns: int
) -> sparse.csr_array:
    """Make each run a row. Indices get 32 bits if they fit; SciPy would leave them at 64."""
    index = sparse.get_index_dtype(maxval=max(len(values), n_columns))
    parts = values, columns.astype(index, copy=False), offsets.astype(index, copy=False)
    return sparse.csr_array(parts, (len(offsets) - 1, n_columns))


def strings(values: Iterable[str | bytes]) -> pa.Array:
    return pa.array(values, pa.large_string())


def text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def bytes_of(values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return a view of the strings' UTF-8, end to end, and their offsets in it."""
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(values) + 1, 8 * values.offset)
    utf8 = np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]]
    return utf8, bounds - bounds[0] if bounds[0] else bounds


def from_bytes(utf8: np.ndarray | bytes, offsets: np.ndarray) -> pa.Array:
    """Undo `bytes_of`, without a copy."""
    buffers = pa.py_buffer(offsets), pa.py_buffer(utf8)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)


def flatten(lists: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the items of Arrow lists, and the lists' offsets."""
    return lists.flatten(), offsets_of(pc.list_value_length(lists).to_numpy())


def join(items: pa.Array, offsets: np.ndarray, glue: str) -> pa.Array:
    """Join each run of strings into one."""
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets, items), text(glue))


def factorize(values: pa.Array | np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """Return each value's index among the distinct values, and those."""
    encoded = pc.dictionary_encode(values)
    return encoded.indices.to_numpy(), encoded.dictionary


# Saved models hold fingerprints, so changing how they are made needs a new format version.
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)


def fingerprints_of(values: pa.Array) -> np.ndarray:
    """Mix each string's first and last eight bytes into four. Two strings may get the same."""
    utf8, offsets = bytes_of(values)
    padded = b"".join([bytes(8), utf8.data, bytes(8)])
    ending_at: np.ndarray = np.ndarray(len(utf8) + 9, "<u8", padded, strides=(1,))
    others_bits = 8 * np.maximum(8 - np.diff(offsets), 0).astype(np.uint64)
    first, last = ending_at[offsets[:-1] + 8] << others_bits, ending_at[offsets[1:]] >> others_bits
    return ((first * _MIXERS[0] + last * _MIXERS[1]) >> 32).astype(np.uint32)
