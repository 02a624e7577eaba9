"""Rewrite a few stretches of many posts, working on their UTF-8 end to end."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from mbtikit._core.ragged import bytes_of, factorize, from_bytes, offsets_of, strings

NO_SPANS = np.zeros((2, 0), np.int64)
BYTES_IN_CACHE = 500_000
CHARACTER_SIZES = np.repeat([1, 2, 3, 4], [0xC0, 0x20, 0x10, 0x10])  # by first byte
_FIRST_LEAD_BYTE = 0xC2
# Arrow takes less for each span than Python, but more for each call.
_SPANS_WORTH_ARROW = 200

Rewrite = Callable[[str], str]
# The new UTF-8 and each span's new size, or None if nothing changed.
_Spliced = tuple[np.ndarray | bytes, np.ndarray] | None


def rewritten(posts: pa.Array, spans: np.ndarray, rewrite: Rewrite) -> pa.Array:
    """Rewrite each distinct span once. Return `posts` itself if that changes nothing.

    `spans` holds the (2, n) starts and stops, in bytes, of separate spans, each within a post.
    """
    if not spans.size:
        return posts
    utf8, offsets = bytes_of(posts)
    # Cut here, every second piece is a span; the others are the text around them.
    cuts = np.concatenate([[0], spans.T.ravel(), [len(utf8)]])
    splice = _splice_many if spans.shape[1] > _SPANS_WORTH_ARROW else _splice_few
    if (spliced := splice(utf8, cuts, rewrite)) is None:
        return posts
    (new_utf8, sizes), (starts, stops) = spliced, spans
    growth = offsets_of(sizes - (stops - starts))
    return from_bytes(new_utf8, offsets + growth[stops.searchsorted(offsets, "right")])


def _splice_few(utf8: np.ndarray, cuts: np.ndarray, rewrite: Rewrite) -> _Spliced:
    whole = utf8.tobytes()
    pieces = [whole[start:stop] for start, stop in pairwise(cuts.tolist())]
    before = pieces[1::2]
    rewrites = {text: rewrite(text.decode()).encode() for text in set(before)}
    pieces[1::2] = after = [rewrites[text] for text in before]
    return None if after == before else (b"".join(pieces), np.fromiter(map(len, after), np.int64))


def _splice_many(utf8: np.ndarray, cuts: np.ndarray, rewrite: Rewrite) -> _Spliced:
    pieces, order = from_bytes(utf8, cuts), np.arange(len(cuts) - 1)
    ids, distinct = factorize(pieces.take(order[1::2]))
    before = distinct.to_pylist()
    if (after := list(map(rewrite, before))) == before:
        return None
    order[1::2] = len(pieces) + ids
    new_utf8, new_cuts = bytes_of(pa.concat_arrays([pieces, strings(after)]).take(order))
    return new_utf8, np.diff(new_cuts)[1::2]


def whole_posts(posts: pa.Array, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return the spans of the chosen posts."""
    offsets = bytes_of(posts)[1]
    return np.array([offsets[:-1][chosen], offsets[1:][chosen]])


def posts_with(is_marked: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the posts that hold a marked byte."""
    filled = np.diff(offsets).nonzero()[0]
    return filled[np.logical_or.reduceat(is_marked, offsets[filled])]


def merged(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Join the spans that overlap; `stops` are sorted."""
    starts = np.minimum.accumulate(starts[::-1])[::-1]
    apart = np.concatenate([[True], starts[1:] >= stops[:-1], [True]])
    return np.array([starts[apart[:-1]], stops[apart[1:]]])


def starts_cyrillic_letter(utf8: np.ndarray) -> np.ndarray:
    return utf8 & 0xFE == 0xD0


def uncommon_characters(utf8: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, a block at a time, where characters start and their first four bytes.

    ASCII and Cyrillic letters are left out, since their first byte says enough.
    """
    for start in range(0, len(utf8), BYTES_IN_CACHE):
        if (block := utf8[start : start + BYTES_IN_CACHE]).max() >= _FIRST_LEAD_BYTE:
            places = ((block >= _FIRST_LEAD_BYTE) > starts_cyrillic_letter(block)).nonzero()[0]
            padded = b"".join([utf8[start : start + BYTES_IN_CACHE + 3].data, bytes(3)])
            four_bytes: np.ndarray = np.ndarray(len(block), ">u4", padded, strides=(1,))
            yield start + places, four_bytes[places]


def ranges_in(characters: str) -> list[tuple[str, str]]:
    """Return the first and last character of each range in a regex's set."""
    return [(low, high or low) for low, high in re.findall("([^-])(?:-([^-]))?", characters)]


class CharacterSet:
    """A regex's set of characters, to be found in UTF-8 with no decoding.

    UTF-8 sorts as its characters do, so a range of them is a range of four-byte numbers.
    """

    def __init__(self, characters: str) -> None:
        ranges = sorted(ranges_in(characters))
        self.lows = np.array([int.from_bytes(a.encode().ljust(4, b"\0")) for a, _ in ranges])
        self.highs = np.array([int.from_bytes(z.encode().ljust(4, b"\xff")) for _, z in ranges])
        self._edges = np.column_stack([self.lows, self.highs + 1]).ravel()

    def holds(self, four_bytes: np.ndarray) -> np.ndarray:
        """Say which of these big-endian numbers start with one of the characters."""
        return self._edges.searchsorted(four_bytes, "right") & 1 > 0
