"""Text as integers, so that work on a word is done once for each distinct word."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._ragged import factorize, flatten, strings
from mbtikit._users import Users


def positions_in(values: pa.Array, reference: pa.Array) -> np.ndarray:
    """Return where each distinct value stands in `reference`, or -1."""
    if len(values) >= len(reference):
        return pc.index_in(values, reference).fill_null(-1).to_numpy()
    # Hashing the shorter side keeps one user's prediction quick under a large vocabulary.
    found = positions_in(reference, values)
    positions = np.full(len(values), -1)
    positions[found[found >= 0]] = np.flatnonzero(found >= 0)
    return positions


def translate_ascii(users: Users, table: bytes) -> Users:
    """Map ASCII characters to others, in all posts at once."""
    packed = pack(users.posts)
    packed["utf8"] = np.frombuffer(packed["utf8"].tobytes().translate(table), np.uint8)
    return Users(unpack(packed), users.offsets)


def pack(values: pa.Array) -> dict[str, np.ndarray]:
    """Return strings as plain arrays, which save compactly and need no parsing to use."""
    _, offsets, data = pa.concat_arrays([values]).buffers()
    return {
        "offsets": np.frombuffer(offsets, np.int64, len(values) + 1).copy(),
        "utf8": np.frombuffer(data, np.uint8).copy(),
    }


def unpack(packed: dict[str, np.ndarray]) -> pa.Array:
    offsets, data = pa.py_buffer(packed["offsets"]), pa.py_buffer(packed["utf8"])
    return pa.LargeStringArray.from_buffers(len(packed["offsets"]) - 1, offsets, data)


@dataclass(frozen=True)
class Tokens:
    """Post ``p`` is ``vocabulary[ids[post_offsets[p]:post_offsets[p + 1]]]``.

    User ``u`` wrote posts ``user_offsets[u]:user_offsets[u + 1]``.
    """

    vocabulary: pa.Array
    ids: np.ndarray
    post_offsets: np.ndarray
    user_offsets: np.ndarray

    @classmethod
    def between_spaces(cls, users: Users) -> Tokens:
        """Split posts at white space."""
        words, offsets = flatten(pc.utf8_split_whitespace(users.posts))
        ids, vocabulary = factorize(words)
        return cls(vocabulary, ids, offsets, users.offsets)

    def split_each(self, split: Callable[[str], Sequence[str]]) -> Tokens:
        """Replace every token with the zero or more tokens that `split` makes of it."""
        parts: list[str] = []
        ends = [0]
        # Keeping a list for each word would set the garbage collector off again and again.
        for word_parts in map(split, self.vocabulary.to_pylist()):
            parts += word_parts
            ends.append(len(parts))
        part_ids, vocabulary = factorize(strings(parts))
        by_token = pa.LargeListArray.from_arrays(np.array(ends), part_ids).take(self.ids)
        post_offsets = by_token.offsets.to_numpy()[self.post_offsets]
        return Tokens(vocabulary, by_token.values.to_numpy(), post_offsets, self.user_offsets)

    def respell(self, spellings: pa.Array) -> Tokens:
        """Replace the vocabulary; tokens that are now spelt alike become one."""
        new_ids, vocabulary = factorize(spellings)
        return replace(self, vocabulary=vocabulary, ids=new_ids[self.ids])

    def posts(self) -> pa.Array:
        """Return each post's tokens."""
        return pa.LargeListArray.from_arrays(self.post_offsets, self.vocabulary.take(self.ids))
