"""The one input check: whatever users pass as X becomes flat posts and offsets."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

POST_SEPARATOR = "|||"

# Pipes go with the white space, because "a||||b" cannot say which post owns the fourth.
_POST_EDGES = "|" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_USER_FORMS = f"A user is a list of strings, or one string with {POST_SEPARATOR!r} between posts."


def offsets_of(sizes: Iterable[int] | np.ndarray) -> np.ndarray:
    """Return where each of several consecutive runs starts, and where the last one ends."""
    counts = sizes if isinstance(sizes, np.ndarray) else np.fromiter(sizes, np.int64)
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Concatenate ``arange(start, start + size)`` for every pair."""
    offsets = offsets_of(sizes)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)


def runs_within(sizes: np.ndarray, budget: int, most: int | None = None) -> Iterator[slice]:
    """Cut items into runs whose sizes add up to at most `budget`, or of one larger item."""
    offsets = offsets_of(sizes)
    start = 0
    while start < len(sizes):
        stop = int(np.searchsorted(offsets, offsets[start] + budget, side="right")) - 1
        stop = min(max(stop, start + 1), start + (most or len(sizes)))
        yield slice(start, stop)
        start = stop


@dataclass(frozen=True)
class Users:
    """Checked users: user ``i`` wrote ``posts[offsets[i]:offsets[i + 1]]``."""

    posts: list[str]
    offsets: np.ndarray

    @classmethod
    def from_lists(cls, users: list[list[str]]) -> Users:
        return cls(list(chain.from_iterable(users)), offsets_of(map(len, users)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[list[str]]:
        return (self.posts[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    def take(self, rows: np.ndarray) -> Users:
        return Users.from_lists([self.posts[self.offsets[i] : self.offsets[i + 1]] for i in rows])

    def chunks(self, characters: int = 4_000_000) -> Iterator[Users]:
        """Yield consecutive users, a bounded amount of text at a time."""
        sizes = np.diff(offsets_of(map(len, self.posts))[self.offsets])
        for run in runs_within(sizes, characters):
            offsets = self.offsets[run.start : run.stop + 1]
            yield Users(self.posts[offsets[0] : offsets[-1]], offsets - offsets[0])

    def as_strings(self) -> list[str]:
        return [f" {POST_SEPARATOR} ".join(posts) for posts in self]


def check_users(X: Any) -> Users:
    """Check X and split it into posts, without changing it. Blank posts are left out."""
    if isinstance(X, Users):
        return X
    users = [_posts_of(user, row) for row, user in enumerate(_rows_of(X))]
    if not users:
        raise ValueError("X holds no users; at least one is needed.")
    return Users.from_lists(users)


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


def _posts_of(user: Any, row: int) -> list[str]:
    if not isinstance(user, str):
        if not _is_sequence(user):
            raise ValueError(f"Row {row} of X is {_fault(user)}")
        try:
            user = POST_SEPARATOR.join(user)
        except TypeError:
            place, post = next((i, p) for i, p in enumerate(user) if not isinstance(p, str))
            raise ValueError(f"Post {place} in row {row} of X is {_fault(post)}") from None
    if not user.isascii():
        # Half an emoji (a lone surrogate) is a valid str that no tokeniser accepts.
        user = user.encode(errors="replace").decode()
    return [post for part in user.split(POST_SEPARATOR) if (post := part.strip(_POST_EDGES))]


def _fault(value: Any) -> str:
    if isinstance(value, bytes | bytearray):
        cure = "Decode it first."
    elif _is_sequence(value):
        cure = "Remove one level of nesting."
    else:
        cure = "Use '' where there is no text, as in X.fillna('')."
    return f"{reprlib.repr(value)} ({type(value).__name__}), not text. {_USER_FORMS} {cure}"
