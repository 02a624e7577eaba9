"""Read users with the words that give their type away removed."""

from functools import partial

import pyarrow as pa
from numpy.typing import ArrayLike

from mbtikit._core.ragged import bytes_of
from mbtikit._core.threads import map_in_threads, n_threads
from mbtikit._core.users import Users, check_users
from mbtikit.text._masking.listed_words import pattern_of
from mbtikit.text._masking.other_scripts import (
    FOREIGN_JARGON,
    foreign_suspects,
    without_foreign_names,
)
from mbtikit.text._masking.setting import Mask, further_words, masks_jargon
from mbtikit.text._masking.spans import rewritten, whole_posts
from mbtikit.text._masking.suspects import suspect_spans
from mbtikit.text._masking.type_words import blanked, code_spans
from mbtikit.text._masking.typography import plain_posts


def read_users(X: ArrayLike | Users, mask: Mask, *, keep_typography: bool = False) -> Users:
    """Check X, make its typography plain and mask it. Every estimator reads text through this.

    `keep_typography` reads as format 1 did, which also leaves names in other scripts.
    """
    given = check_users(X)
    if given.has_plain_typography and mask is None:
        return given
    leave_typography = keep_typography or given.has_plain_typography

    def read(users: Users) -> Users:
        posts = users.posts if leave_typography else plain_posts(users.posts)
        if mask is not None:
            posts = _masked(posts, mask, other_scripts=not keep_typography)
        return users if posts is users.posts else Users(posts, users.offsets).tidied()

    first, *rest = map_in_threads(read, given.shared_among(n_threads()))
    whole = first.followed_by(*rest) if rest else first
    return Users(whole.posts, whole.offsets, has_plain_typography=not keep_typography)


def sorted_blind(users: Users, *, keep_typography: bool = False) -> Users:
    """Sort each user's posts as if masked, so that the order says nothing of a type."""
    return users.sorted(_masked(users.posts, "types", other_scripts=not keep_typography))


def without_codes(text: str, *, jargon: bool = False) -> str:
    spans = code_spans(text, jargon=jargon)
    return blanked(text, spans) if spans else text


def _masked(posts: pa.Array, mask: Mask, *, other_scripts: bool) -> pa.Array:
    # Listed phrases go first, because one may hold a code.
    if words := further_words(mask):
        posts = rewritten(posts, whole_posts(posts), partial(pattern_of(words).sub, " "))
    if not masks_jargon(mask):
        posts = rewritten(posts, suspect_spans(*bytes_of(posts)), without_codes)
    if other_scripts:
        posts = rewritten(posts, foreign_suspects(posts), without_foreign_names)
    # Jargon goes last, or it would take "NTP" and leave a Cyrillic "Е".
    if masks_jargon(mask):
        posts = rewritten(posts, whole_posts(posts), partial(without_codes, jargon=True))
        if other_scripts:
            posts = rewritten(posts, whole_posts(posts), partial(FOREIGN_JARGON.sub, " "))
    return posts
