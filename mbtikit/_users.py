"""The one input check: whatever users pass as X becomes flat posts and offsets."""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit import _limits
from mbtikit._ragged import flatten, join, offsets_of, ranges, runs_within, strings

POST_SEPARATOR = "|||"
# The spaces keep a pipe at the edge of a post from joining the separator.
POST_GLUE = f" {POST_SEPARATOR} "

_BYTES_A_CHUNK = 16_000_000
_BYTES_AN_EMPTY_USER = 200

# Pipes go with the white space, because "a||||b" cannot say which post owns the fourth.
_POST_EDGES = "|" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_USER_FORMS = f"A user is a list of strings, or one string with {POST_SEPARATOR!r} between posts."


@dataclass(frozen=True)
class Users:
    """Checked users: user ``i`` wrote ``posts[offsets[i]:offsets[i + 1]]``."""

    posts: pa.Array
    offsets: np.ndarray

    @classmethod
    def from_lists(cls, users: list[list[str]]) -> Users:
        return cls(strings(list(chain.from_iterable(users))), offsets_of(map(len, users)))

    @classmethod
    def one_a_post(cls, posts: pa.Array) -> Users:
        return cls(posts, np.arange(len(posts) + 1))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[list[str]]:
        posts = self.posts.to_pylist()
        return (posts[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    def take(self, rows: np.ndarray) -> Users:
        sizes = np.diff(self.offsets)[rows]
        return Users(self.posts.take(ranges(self.offsets[rows], sizes)), offsets_of(sizes))

    def followed_by(self, others: Users) -> Users:
        offsets = np.concatenate([self.offsets, self.offsets[-1] + others.offsets[1:]])
        return Users(pa.concat_arrays([self.posts, others.posts]), offsets)

    def chunks(self, size: int = _BYTES_A_CHUNK) -> Iterator[Users]:
        """Yield consecutive users, about `size` bytes of text at a time."""
        sizes = np.diff(offsets_of(pc.binary_length(self.posts).to_numpy())[self.offsets])
        for run in runs_within(sizes, size):
            offsets = self.offsets[run.start : run.stop + 1]
            yield Users(self.posts[offsets[0] : offsets[-1]], offsets - offsets[0])

    def tidied(self) -> Users:
        """Trim the posts, and leave out the blank ones."""
        posts = pc.utf8_trim(self.posts, _POST_EDGES)
        filled = pc.binary_length(posts).to_numpy() > 0
        return Users(
            posts if filled.all() else posts.filter(filled), offsets_of(filled)[self.offsets]
        )

    def sorted(self, keys: pa.Array | np.ndarray | None = None) -> Users:
        """Order each user's posts by `keys`, and then by their text."""
        owners = np.repeat(np.arange(len(self)), np.diff(self.offsets))
        columns = {"owner": owners, "key": self.posts if keys is None else keys, "text": self.posts}
        order = pc.sort_indices(pa.table(columns), [(name, "ascending") for name in columns])
        return Users(self.posts.take(order), self.offsets)

    def as_strings(self) -> list[str]:
        return join(self.posts, self.offsets, POST_GLUE).to_pylist()


def check_users(X: Any) -> Users:
    """Check X and split it into posts, without changing it."""
    return X if isinstance(X, Users) else next(user_chunks(X, sys.maxsize))


def user_chunks(X: Any, size: int = _BYTES_A_CHUNK) -> Iterator[Users]:
    """Check X about `size` bytes at a time, so that no copy of the whole is ever made."""
    if isinstance(X, Users):
        yield from X.chunks(size)
        return
    texts, filled, first_row = [], 0, 0
    for row, user in enumerate(_rows_of(X)):
        texts.append(_text_of(user, row))
        filled += len(texts[-1]) + _BYTES_AN_EMPTY_USER
        if filled >= size:
            yield _split(texts, first_row)
            texts, filled, first_row = [], 0, row + 1
    if texts:
        yield _split(texts, first_row)
    elif not first_row:
        raise ValueError("X holds no users; at least one is needed.")


def _split(texts: list[bytes], first_row: int) -> Users:
    def name(user: int) -> str:
        return f"Row {first_row + user} of X"

    joined = strings(texts)
    characters = pc.utf8_length(joined).to_numpy()
    _limits.check_user_sizes(characters, _limits.MOST_CHARACTERS_A_USER, "characters", name)
    users = Users(*flatten(pc.split_pattern(joined, POST_SEPARATOR))).tidied()
    _limits.check_user_sizes(np.diff(users.offsets), _limits.MOST_POSTS_A_USER, "posts", name)
    return users


def _is_sequence(value: Any) -> bool:
    return (
        hasattr(value, "__len__")
        and not isinstance(value, str | bytes | bytearray | Mapping)
        and getattr(value, "ndim", 1) > 0
    )


def _rows_of(X: Any) -> Iterable[Any]:
    if isinstance(X, str):
        raise ValueError(
            f"X is a single string ({reprlib.repr(X)}), but it must be a sequence of users. "
            "For one user, pass [text] or [[post, post, ...]]."
        )
    if hasattr(X, "columns"):
        if len(X.columns) != 1:
            raise ValueError(
                f"X has {len(X.columns)} columns ({reprlib.repr(list(X.columns))}). "
                "Pass only the one that holds the posts, as in X['posts']."
            )
        return X[X.columns[0]]
    if not _is_sequence(X) or isinstance(X, set | frozenset) or hasattr(X, "tocsr"):
        raise ValueError(
            f"X must be a list, array or Series of users; got {type(X).__name__}. {_USER_FORMS}"
        )
    return X


def _text_of(user: Any, row: int) -> bytes:
    if not isinstance(user, str):
        if not _is_sequence(user):
            raise ValueError(f"Row {row} of X is {_fault(user)}")
        try:
            user = POST_SEPARATOR.join(user)
        except TypeError:
            place, post = next((i, p) for i, p in enumerate(user) if not isinstance(p, str))
            raise ValueError(f"Post {place} in row {row} of X is {_fault(post)}") from None
    # Half an emoji (a lone surrogate) is a valid str that no tokeniser accepts.
    return user.encode(errors="replace")


def _fault(value: Any) -> str:
    if isinstance(value, bytes | bytearray):
        cure = "Decode it first."
    elif _is_sequence(value):
        cure = "Remove one level of nesting."
    else:
        cure = "Use '' where there is no text, as in X.fillna('')."
    return f"{reprlib.repr(value)} ({type(value).__name__}), not text. {_USER_FORMS} {cure}"
