"""Find rows that are, or copy, one author."""

import numpy as np
import pyarrow.compute as pc
from scipy import sparse
from sklearn.preprocessing import normalize

from mbtikit._core.ragged import factorize
from mbtikit._core.rows import merge_copies
from mbtikit._core.users import Users

# A shorter post, or one that more users share, is a commonplace or a signature.
_SHORTEST_SHARED_POST = 60
_MOST_SHARERS = 5
# Only rare terms say who wrote a text. Dropping the others also keeps the cost linear.
_MOST_USERS_PER_RARE_TERM = 50
_NEAR_COPY = 0.5
# Different posts of one author are far less alike, but stand out from the user's other matches.
_STANDS_OUT, _USUAL_RANK, _FEWEST_TERMS_IN_COMMON = 4.0, 25, 20
_USERS_PER_CHUNK = 1000


def shared_posts(users: Users) -> sparse.csr_array:
    """Count, above the diagonal, the long posts that two users share."""
    ids, posts = factorize(pc.utf8_lower(users.posts))
    writes = sparse.csr_array(
        (np.ones(len(ids)), ids.copy(), users.offsets.copy()), (len(users), len(posts))
    )
    writes = (writes > 0).astype(np.int32)
    # Two users who paste one link have not copied each other.
    prose = pc.utf8_length(pc.replace_substring_regex(posts, r"\S*(://|www\.)\S*", "")).to_numpy()
    is_rare = writes.count_nonzero(axis=0) <= _MOST_SHARERS
    telling = writes[:, is_rare & (prose >= _SHORTEST_SHARED_POST)]
    return sparse.triu(telling @ telling.T, 1, format="csr")


def same_text(users: Users) -> sparse.csr_array:
    """Link each user, above the diagonal, to the first one with just the same posts."""
    everyone = np.arange(len(users))
    first = merge_copies(users, everyone)
    repeats = first < everyone
    links = np.ones(repeats.sum()), (first[repeats], everyone[repeats])
    return sparse.csr_array(links, (len(users), len(users)))


def neighbours(counts: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array]:
    """Return each user's most similar user or -1; and above the diagonal, near-copies' cosines.

    Users are compared by the sets of rare terms that they write.
    """
    is_rare = counts.count_nonzero(axis=0) <= _MOST_USERS_PER_RARE_TERM
    rare = (counts[:, is_rare] > 0).astype(np.float32)
    n_users, sizes = rare.shape[0], rare.count_nonzero(axis=1)
    nearest, usual, best = np.full(n_users, -1), np.zeros(n_users), []
    if not rare.nnz:
        return nearest, sparse.csr_array((n_users, n_users))
    unit = normalize(rare)
    unit = unit[:, unit.count_nonzero(axis=0) > 1]
    by_term, rank = unit.T.tocsr(), min(_USUAL_RANK, n_users // 2)
    for start in range(0, n_users, _USERS_PER_CHUNK):
        for user, row in enumerate(unit[start : start + _USERS_PER_CHUNK] @ by_term, start):
            order = np.argsort(-row.data, kind="stable")
            order = order[row.indices[order] != user][: rank + 1]
            others, cosines = row.indices[order], row.data[order]
            nearest[user] = others[0] if len(others) else -1
            usual[user] = cosines[rank] if len(others) > rank else 0
            best.append((np.full(len(others), user), others, cosines))
    first, second, cosine = map(np.concatenate, zip(*best, strict=True))
    enough = cosine * np.sqrt(sizes[first] * sizes[second]) >= _FEWEST_TERMS_IN_COMMON - 0.5
    bar = np.minimum(_STANDS_OUT * np.maximum(usual[first], usual[second]), _NEAR_COPY)
    kept = enough & (cosine >= bar)
    alike = sparse.csr_array((cosine[kept], (first[kept], second[kept])), (n_users, n_users))
    return nearest, sparse.triu(alike.maximum(alike.T), 1, format="csr")
