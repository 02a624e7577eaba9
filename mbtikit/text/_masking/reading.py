"""Read users with the words that give their type away removed."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from mbtikit._core.ragged import bytes_of, from_bytes, offsets_of
from mbtikit._core.users import Users, check_users
from mbtikit.text._masking.suspects import suspect_spans
from mbtikit.text._masking.type_words import code_spans


def read_users(X: Any, mask: str | None) -> Users:
    """Check X and mask it. Every estimator reads text through this function."""
    users = check_users(X)
    posts = users.posts if mask is None else _masked(users.posts, jargon=mask == "jargon")
    return users if posts is users.posts else Users(posts, users.offsets).tidied()


def sorted_blind(users: Users) -> Users:
    """Sort each user's posts as if masked, so that the order says nothing of a type."""
    return users.sorted(_masked(users.posts, jargon=False))


def _masked(posts: pa.Array, *, jargon: bool) -> pa.Array:
    """Judge each distinct suspect once. With jargon, every whole post is a suspect."""
    utf8, offsets = bytes_of(posts)
    starts, stops = (offsets[:-1], offsets[1:]) if jargon else suspect_spans(utf8, offsets)
    whole, cuts = utf8.tobytes(), np.column_stack([starts, stops]).ravel().tolist()
    pieces = [whole[start:stop] for start, stop in pairwise([0, *cuts, len(whole)])]
    suspects = pieces[1::2]
    judged = {text: _blank(text.decode(), jargon).encode() for text in set(suspects)}
    pieces[1::2] = kept = list(map(judged.__getitem__, suspects))
    if kept == suspects:
        return posts
    removed = offsets_of(stops - starts - np.fromiter(map(len, kept), np.int64))
    return from_bytes(b"".join(pieces), offsets - removed[stops.searchsorted(offsets, "right")])


def _blank(text: str, jargon: bool) -> str:
    kept, position = [], 0
    for start, stop in code_spans(text, jargon=jargon):
        kept.append(text[position:start])
        position = max(position, stop)
    # A space, not nothing: joining the two sides could spell a new code.
    return " ".join([*kept, text[position:]])
