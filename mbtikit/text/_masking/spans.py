"""Rewrite a few stretches of many posts, working on their UTF-8 end to end."""

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core.ragged import bytes_of, from_bytes, offsets_of

NO_SPANS = np.zeros((2, 0), np.int64)
CHARACTER_SIZES = np.repeat([1, 2, 3, 4], [0xC0, 0x20, 0x10, 0x10])  # by first byte


def rewritten(posts: pa.Array, spans: np.ndarray, rewrite: Callable[[str], str]) -> pa.Array:
    """Rewrite each distinct span once. Return `posts` itself if there are none.

    `spans` holds the (2, n) starts and stops, in bytes, of separate spans, each within a post.
    """
    if not spans.size:
        return posts
    utf8, offsets = bytes_of(posts)
    whole = utf8.tobytes()
    # Cut here, every second piece is a span; the others are the text around them.
    cuts = [0, *spans.T.ravel().tolist(), len(whole)]
    pieces = [whole[start:stop] for start, stop in pairwise(cuts)]
    rewrites = {text: rewrite(text.decode()).encode() for text in set(pieces[1::2])}
    pieces[1::2] = [rewrites[text] for text in pieces[1::2]]
    starts, stops = spans
    growth = offsets_of(np.fromiter(map(len, pieces[1::2]), np.int64) - (stops - starts))
    return from_bytes(b"".join(pieces), offsets + growth[stops.searchsorted(offsets, "right")])


def whole_posts(posts: pa.Array, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return the spans of the chosen posts."""
    offsets = bytes_of(posts)[1]
    return np.array([offsets[:-1][chosen], offsets[1:][chosen]])


def containing(texts: pa.Array, pattern: str) -> np.ndarray:
    """Say which texts hold a match. Arrow's regexes are several times as fast as Python's."""
    return np.asarray(pc.match_substring_regex(texts, pattern))


def merged(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Join the spans that overlap; `stops` are sorted."""
    starts = np.minimum.accumulate(starts[::-1])[::-1]
    apart = np.concatenate([[True], starts[1:] >= stops[:-1], [True]])
    return np.array([starts[apart[:-1]], stops[apart[1:]]])


def starts_cyrillic_letter(utf8: np.ndarray) -> np.ndarray:
    return utf8 & 0xFE == 0xD0


def four_bytes_at(utf8: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the four bytes from each place on, as a big-endian number."""
    return np.ndarray(len(utf8), ">u4", b"".join([utf8.data, bytes(3)]), strides=(1,))[places]


def uncommon_characters(utf8: np.ndarray) -> np.ndarray:
    """Return where the characters start that are neither ASCII nor Cyrillic letters."""
    return np.flatnonzero((utf8 >= 0xC0) & ~starts_cyrillic_letter(utf8))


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
