"""Recognise a model's training users, from short hashes that hold none of their text.

Saved models hold these hashes, so changing how they are made needs a new format version.
"""

from hashlib import blake2b

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mbtikit._core.ragged import bytes_of, offsets_of, owners_of
from mbtikit._core.users import Users
from mbtikit.text._masking import read_users

_POSTS_PER_USER = 4
NO_HASHES = np.zeros((0, _POSTS_PER_USER), np.uint64)
_POSTS_TO_MATCH = 2  # one shared post may be a quotation
_FEWEST_BYTES = 30  # anyone might write a shorter post
# Left out, as masking or cleaning may change them: links, non-letters and code-length words.
_UNSTABLE = r"(?:https?://|www\.)\S*|\b[a-z0-9]{1,4}\b|\b(?:intro|extr[ao])ver[a-z]*|\PL+"


def hashes_of(users: Users, fewest_bytes: int = _FEWEST_BYTES) -> np.ndarray:
    """Return (users, 4) hashes of the longest posts, or else one of them all; 0 stands for none.

    A user with under `fewest_bytes` of stable text has none.
    """
    owners = owners_of(np.diff(users.offsets))
    order = np.lexsort((-np.diff(bytes_of(users.posts)[1]), owners))
    places = np.arange(len(order)) - users.offsets[owners]
    chosen = places < _POSTS_PER_USER
    longest = Users(users.posts.take(order[chosen]), offsets_of(chosen)[users.offsets])
    hashes = np.zeros((len(users), _POSTS_PER_USER), np.uint64)
    hashes[owners[chosen], places[chosen]] = _hashed(longest)[0]
    if len(terse := np.flatnonzero(~hashes.any(axis=1))):
        hashes[terse, 0] = _hashed(users.take(terse), fewest_bytes)[1]
    hashes.sort(axis=1)
    hashes[:, 1:][hashes[:, 1:] == hashes[:, :-1]] = 0
    return hashes


def are_among(users: Users, known: np.ndarray) -> np.ndarray:
    """Say who wrote enough of the posts of one `known` user."""
    if not len(known):
        return np.zeros(len(users), bool)
    by_post, by_user = map(np.concatenate, zip(*map(_hashed, users.chunks()), strict=True))
    rows = np.arange(len(users))
    new = {"row": np.r_[owners_of(np.diff(users.offsets)), rows], "hash": np.r_[by_post, by_user]}
    owners, places = np.nonzero(known)
    old = {"owner": owners, "hash": known[owners, places]}
    shared = pd.DataFrame(new).merge(pd.DataFrame(old)).drop_duplicates()
    counts = shared.value_counts(["row", "owner"]).reset_index(name="n")
    needed = np.minimum(np.count_nonzero(known, axis=1), _POSTS_TO_MATCH)[counts.owner]
    return np.isin(rows, counts.row[counts.n >= needed])


def _hashed(users: Users, fewest_bytes: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return a hash of each post and of each user; 0 where the text is too short to tell."""
    read = read_users(Users.one_per_post(users.posts), "types")
    stable = pc.replace_substring_regex(pc.utf8_lower(read.posts), _UNSTABLE, "")
    digests = (blake2b(post.encode(), digest_size=8).digest() for post in stable.to_pylist())
    hashes, sizes = np.zeros(len(users.posts), np.uint64), np.zeros(len(users.posts), np.int64)
    is_kept = np.diff(read.offsets) > 0  # masking may leave nothing of a post
    hashes[is_kept] = np.frombuffer(b"".join(digests), "<u8")
    sizes[is_kept] = pc.binary_length(stable)
    sums = np.zeros(len(users), np.uint64)
    np.add.at(sums, owners_of(np.diff(users.offsets)), hashes * (sizes > 0))
    totals = np.diff(offsets_of(sizes)[users.offsets])
    return hashes * (sizes >= _FEWEST_BYTES), sums * (totals >= fewest_bytes)
