"""Read users with the words that give their type away removed."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._ragged import factorize, flatten, join, ranges, strings
from mbtikit._users import POST_GLUE, Users, check_users
from mbtikit.text._type_words import MAY_HOLD_CODE, code_spans

# No post holds the separator, so it can mark places inside one.
_MARK = POST_GLUE


def read_users(X: Any, mask: str | None) -> Users:
    """Check X and mask it. Every estimator reads text through this function."""
    users = check_users(X)
    if mask is None:
        return users
    posts = _without_codes(users.posts) if mask == "types" else _judged(users.posts, jargon=True)
    return Users(posts, users.offsets).tidied()


def sorted_blind(users: Users) -> Users:
    """Sort each user's posts as if masked, so that the order says nothing of a type."""
    return users.sorted(_without_codes(users.posts))


def _without_codes(posts: pa.Array) -> pa.Array:
    """Let RE2 cut out the few suspect words, so that Python judges only those."""
    marked = pc.replace_substring_regex(
        posts, rf"(?:\S*(?:{MAY_HOLD_CODE}))+\S*", rf"{_MARK}\0{_MARK}"
    )
    pieces, offsets = flatten(pc.split_pattern(marked, _MARK))
    suspect = ranges(np.zeros(len(posts), np.int64), np.diff(offsets)) % 2 == 1
    pieces = pc.replace_with_mask(pieces, pa.array(suspect), _judged(pieces.filter(suspect)))
    return join(pieces, offsets, "")


def _judged(texts: pa.Array, *, jargon: bool = False) -> pa.Array:
    ids, distinct = factorize(texts)
    masked = [_blank(text, code_spans(text, jargon=jargon)) for text in distinct.to_pylist()]
    return strings(masked).take(ids)


def _blank(text: str, spans: list[tuple[int, int]]) -> str:
    # A space, not nothing: joining the two sides could spell a new code.
    kept, position = [], 0
    for start, stop in spans:
        kept.append(text[position:start])
        position = max(position, stop)
    return " ".join([*kept, text[position:]])
