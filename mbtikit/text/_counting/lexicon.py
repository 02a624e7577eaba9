"""A fitted model's distinct words or terms, as plain arrays that need no parsing after a load."""

from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core.ragged import bytes_of, fingerprints_of, from_bytes, ranges

_ENTRIES_PER_WORD_WORTH_NARROWING = 8


class Lexicon(TypedDict):
    """Entry ``order[i]`` has the fingerprint ``fingerprints[i]``; those are sorted."""

    utf8: np.ndarray
    offsets: np.ndarray
    fingerprints: np.ndarray
    order: np.ndarray


def lexicon_of(entries: pa.Array) -> Lexicon:
    (utf8, offsets), fingerprints = bytes_of(entries), fingerprints_of(entries)
    order = np.argsort(fingerprints, kind="stable").astype(np.int32)
    return Lexicon(
        utf8=utf8.copy(), offsets=offsets.copy(), fingerprints=fingerprints[order], order=order
    )


def entries_of(lexicon: Lexicon) -> pa.Array:
    return from_bytes(lexicon["utf8"], lexicon["offsets"])


def positions_in(words: pa.Array, lexicon: Lexicon) -> np.ndarray:
    """Return where each word stands in the lexicon, or -1."""
    entries = entries_of(lexicon)
    if len(entries) <= _ENTRIES_PER_WORD_WORTH_NARROWING * len(words):
        return pc.index_in(words, entries).fill_null(-1).to_numpy()
    # One user's words are compared with the few entries that they can be, not with them all.
    wanted = np.sort(fingerprints_of(words))
    starts, stops = (lexicon["fingerprints"].searchsorted(wanted, s) for s in ("left", "right"))
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    candidates = lexicon["order"][ranges(starts, stops - starts)]
    found = pc.index_in(words, entries.take(candidates)).fill_null(-1).to_numpy()
    return np.concatenate([candidates, [-1]])[found]
