"""The one check of X: users become flat posts and offsets, unless X is a table of numbers."""

import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, pairwise, repeat
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from scipy import sparse

from mbtikit._core import limits
from mbtikit._core.ragged import bytes_of, join, offsets_of, owners_of, ranges, runs_within

POST_SEPARATOR = "|||"
# The spaces keep a pipe at the edge of a post from joining the separator.
POST_GLUE = f" {POST_SEPARATOR} "
_SEPARATOR = re.compile(re.escape(POST_SEPARATOR))  # splits faster than str.split
# Pipes go with the white space, because "a||||b" cannot say which post owns the fourth.
_POST_EDGES = "|" + "".join(filter(str.isspace, map(chr, range(0x3001))))

BYTES_PER_CHUNK = 16_000_000
_BYTES_WORTH_THREADS = 500_000
_BYTES_PER_EMPTY_USER = 200  # so that a chunk of users without text is bounded too

_USER_FORMS = f"A user is a list of strings, or one string with {POST_SEPARATOR!r} between posts."


@dataclass(frozen=True)
class Users:
    """Checked users: user ``i`` wrote ``posts[offsets[i]:offsets[i + 1]]``."""

    posts: pa.Array
    offsets: np.ndarray
    #: Set by `read_users`, so that reading these users again need not redo their typography.
    has_plain_typography: bool = False

    @classmethod
    def from_lists(cls, users: list[list[str]]) -> Users:
        # Half an emoji (a lone surrogate) is a valid str that no tokeniser accepts.
        posts = [p if p.isascii() else p.encode("utf-8", "replace") for p in chain(*users)]
        # A view, because checking that this is UTF-8 would take as long again.
        checked = pa.array(posts, pa.large_binary()).view(pa.large_string())
        return cls(checked, offsets_of(map(len, users)))

    @classmethod
    def one_per_post(cls, posts: pa.Array) -> Users:
        return cls(posts, np.arange(len(posts) + 1))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[list[str]]:
        posts = self.posts.to_pylist()
        return (posts[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    def sizes(self) -> np.ndarray:
        """Return how many characters each user wrote."""
        return np.diff(offsets_of(pc.utf8_length(self.posts).to_numpy())[self.offsets])

    def take(self, rows: np.ndarray) -> Users:
        sizes = np.diff(self.offsets)[rows]
        posts = self.posts.take(ranges(self.offsets[rows], sizes))
        return Users(posts, offsets_of(sizes), self.has_plain_typography)

    def followed_by(self, *others: Users) -> Users:
        parts = self, *others
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        return Users(pa.concat_arrays([part.posts for part in parts]), offsets_of(sizes))

    def chunks(self, size: int = BYTES_PER_CHUNK) -> Iterator[Users]:
        """Yield consecutive users, about `size` bytes of text at a time."""
        starts = bytes_of(self.posts)[1][self.offsets]
        for run in runs_within(np.diff(starts), size):
            offsets = self.offsets[run.start : run.stop + 1]
            posts = self.posts[offsets[0] : offsets[-1]]
            yield Users(posts, offsets - offsets[0], self.has_plain_typography)

    def shared_among(self, n_threads: int) -> Iterable[Users]:
        """Return chunks, with one for each thread if the text is worth dividing."""
        utf8, offsets = bytes_of(self.posts)
        if len(utf8) < _BYTES_WORTH_THREADS:
            return [self]
        share = len(utf8) // n_threads + np.diff(offsets[self.offsets]).max()
        return self.chunks(min(share, BYTES_PER_CHUNK))

    def tidied(self) -> Users:
        """Trim the posts, and leave out the blank ones."""
        posts = pc.utf8_trim(self.posts, _POST_EDGES)
        filled = pc.binary_length(posts).to_numpy() > 0
        kept = posts if filled.all() else posts.filter(filled)
        return Users(kept, offsets_of(filled)[self.offsets])

    def sorted(self, keys: pa.Array | np.ndarray | None = None) -> Users:
        """Order each user's posts by `keys`, and then by their text."""
        owners = owners_of(np.diff(self.offsets))
        columns = {"owner": owners, "key": self.posts if keys is None else keys, "text": self.posts}
        order = pc.sort_indices(pa.table(columns), [(name, "ascending") for name in columns])
        return Users(self.posts.take(order), self.offsets)

    def as_strings(self) -> list[str]:
        return join(self.posts, self.offsets, POST_GLUE).to_pylist()


#: X: each user is a sequence of posts, or one string with `POST_SEPARATOR` between them.
UsersLike = ArrayLike | Users


def check_users(X: Any) -> Users:
    """Check X and split it into posts, without changing it."""
    return X if isinstance(X, Users) else Users.from_lists(list(posts_by_user(X)))


def user_chunks(X: Any, size: int = BYTES_PER_CHUNK) -> Iterator[Users]:
    """Check X about `size` bytes at a time, so that no copy of the whole is ever made."""
    if isinstance(X, Users):
        yield from X.chunks(size)
        return
    users, filled = [], 0
    for posts in posts_by_user(X):
        users.append(posts)
        filled += sum(map(len, posts)) + _BYTES_PER_EMPTY_USER
        if filled >= size:
            yield Users.from_lists(users)
            users, filled = [], 0
    if users:
        yield Users.from_lists(users)


def posts_by_user(X: Any) -> Iterator[list[str]]:
    """Check X, and yield each user's posts, trimmed and without the blank ones."""
    row = -1
    for row, user in enumerate(_rows_of(X)):
        if not isinstance(user, str | list) and not is_sequence(user):
            raise ValueError(f"Row {row} of X is {_fault(user)}")
        texts, name = [user] if isinstance(user, str) else user, f"Row {row} of X"
        try:
            whole = "".join(texts)
        except TypeError:
            place, post = next((i, p) for i, p in enumerate(user) if not isinstance(p, str))
            raise ValueError(f"Post {place} in row {row} of X is {_fault(post)}") from None
        limits.check_user_size(name, len(whole), limits.MOST_CHARACTERS_PER_USER, "characters")
        edges = None
        if "|" in whole:
            texts, edges = chain.from_iterable(map(_SEPARATOR.split, texts)), _POST_EDGES
        posts = list(filter(None, map(str.strip, texts, repeat(edges))))
        limits.check_user_size(name, len(posts), limits.MOST_POSTS_PER_USER, "posts")
        yield posts
    if row < 0:
        raise ValueError("X holds no users; at least one is needed.")


def is_frame(value: Any) -> bool:
    """Say whether this is a pandas or polars DataFrame, or acts as one."""
    is_arrow = isinstance(value, pa.Table | pa.RecordBatch)
    return hasattr(type(value), "columns") and hasattr(value, "__len__") and not is_arrow


def is_sequence(value: Any) -> bool:
    # Iterating over a frame would give its columns' names.
    return (
        hasattr(value, "__len__")
        and not hasattr(type(value), "columns")
        and not isinstance(value, str | bytes | bytearray | Mapping)
        and getattr(value, "ndim", 1) > 0
    )


def _rows_of(X: Any) -> Iterable[Any]:
    if isinstance(X, str):
        raise ValueError(
            f"X is a single string ({reprlib.repr(X)}), but it must be a sequence of users. "
            "For one user, pass [text] or [[post, post, ...]]."
        )
    if is_frame(X):
        if len(X.columns) != 1:
            raise ValueError(
                f"X has {len(X.columns)} columns ({reprlib.repr(list(X.columns))}). "
                "Pass only the one that holds the posts, as in X['posts']."
            )
        return X[X.columns[0]]
    if not is_sequence(X) or isinstance(X, set | frozenset) or hasattr(X, "tocsr"):
        raise ValueError(
            f"X must be a list, array or Series of users; got {type(X).__name__}. {_USER_FORMS}"
        )
    return X


def _fault(value: Any) -> str:
    if isinstance(value, bytes | bytearray):
        cure = "Decode it first."
    elif is_frame(value):
        cure = "Pass the frame's column of posts, as in frame['posts']."
    elif is_sequence(value):
        cure = "Remove one level of nesting."
    else:
        cure = "Use '' where there is no text, as in X.fillna('')."
    return f"{reprlib.repr(value)} ({type(value).__name__}), not text. {_USER_FORMS} {cure}"


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    if isinstance(X, Users):
        return X.take(rows)
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.tocsr()[rows] if sparse.issparse(X) else getattr(X, "iloc", X)[rows]


def is_numeric(X: Any) -> bool:
    """Say whether X is a 2-D table of numbers, which holds no text to mask."""
    if sparse.issparse(X):
        return True
    if isinstance(X, list | tuple):
        return bool(X) and all(_is_numeric_row(row) for row in X)
    if len(getattr(X, "shape", ())) != 2:
        return False
    values = np.asarray(X)
    return values.dtype.kind in "biuf" or is_numeric(list(values))


def _is_numeric_row(row: Any) -> bool:
    return (
        isinstance(row, list | tuple | np.ndarray)
        and len(row) > 0
        and all(isinstance(value, Number | np.bool_) for value in row)
    )
