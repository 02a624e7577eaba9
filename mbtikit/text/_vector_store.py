"""Posts' vectors on disk, in a database that several processes can share."""

import hashlib
import os
import sqlite3
import warnings
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

_SECONDS_TO_WAIT_FOR_WRITER = 600
_CHECKSUM_BYTES = 4


def cached_vectors(
    folder: str | os.PathLike[str],
    fingerprint: str,
    posts: list[str],
    encode: Callable[[list[str]], np.ndarray],
) -> np.ndarray:
    """Return ``encode(posts)``, encoding only the posts that `folder` lacks for this encoder."""
    path = Path(folder).expanduser() / f"{fingerprint}.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        # A saved model may name a folder of another machine.
        warnings.warn(f"The cache {folder} is not used: {error.strerror}.", stacklevel=2)
        return encode(posts)
    keys = [hashlib.blake2b(post.encode(), digest_size=16).digest() for post in posts]
    try:
        with closing(sqlite3.connect(path, timeout=_SECONDS_TO_WAIT_FOR_WRITER)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS posts (key BLOB PRIMARY KEY, vector BLOB)")
            found = _read(store, keys)
            if missing := [index for index, key in enumerate(keys) if key not in found]:
                vectors = encode([posts[index] for index in missing]).astype("<f4")
                new = {keys[i]: row.tobytes() for i, row in zip(missing, vectors, strict=True)}
                with store:
                    rows = ((key, _checksum(key, row) + row) for key, row in new.items())
                    store.executemany("INSERT OR REPLACE INTO posts VALUES (?, ?)", rows)
                found |= new
    except sqlite3.DatabaseError as error:
        raise OSError(
            f"The cache {path} cannot be used: {error}. Free some disk space, delete that file, "
            "or set cache= to another folder."
        ) from error
    return np.frombuffer(b"".join(map(found.__getitem__, keys)), "<f4").reshape(len(keys), -1)


def _checksum(key: bytes, vector: bytes) -> bytes:
    return zlib.crc32(key + vector).to_bytes(_CHECKSUM_BYTES)


def _read(store: sqlite3.Connection, keys: list[bytes]) -> dict[bytes, bytes]:
    """Return the vectors that are stored and whole; SQLite itself checks no row's bytes."""
    with store:
        store.execute("BEGIN")  # one lock for all the look-ups
        query = "SELECT vector FROM posts WHERE key = ? AND typeof(vector) = 'blob'"
        rows = {key: row for key in keys for (row,) in store.execute(query, [key])}
    return {
        key: row[_CHECKSUM_BYTES:]
        for key, row in rows.items()
        if row[:_CHECKSUM_BYTES] == _checksum(key, row[_CHECKSUM_BYTES:])
    }
