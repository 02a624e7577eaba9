"""Read users in plain typography, with the words that give a label away removed."""

from functools import partial
from typing import Annotated, Literal

import pyarrow as pa
import regex
from numpy.typing import ArrayLike

from mbtikit._core import rules
from mbtikit._core.ragged import bytes_of
from mbtikit._core.threads import map_in_threads, n_threads
from mbtikit._core.users import Users, check_users
from mbtikit.text._masking.other_scripts import (
    FOREIGN_JARGON,
    foreign_suspects,
    without_foreign_names,
)
from mbtikit.text._masking.spans import rewritten, whole_posts
from mbtikit.text._masking.suspects import suspect_spans
from mbtikit.text._masking.type_words import blanked, code_spans
from mbtikit.text._masking.typography import plain_posts, plain_text

_LEVELS = ("types", "jargon")


def _is_word_list(value: object) -> bool:
    return isinstance(value, list | tuple) and all(
        isinstance(word, str) and word.strip() for word in value
    )


MASK = rules.one_of(*_LEVELS, None) | rules.Rule("a list of further words", _is_word_list)
#: A list names further words to remove; "types" and "jargon" keep their meaning in it.
type Mask = Annotated[Literal["types", "jargon"] | list[str] | tuple[str, ...] | None, MASK]


def _entries(mask: Mask) -> tuple[str, ...]:
    return (mask,) if isinstance(mask, str) else tuple(mask or ())


def widest(first: Mask, second: Mask) -> Mask:
    """Return the mask that removes all that either does."""
    if first is None or second is None:
        return second if first is None else first
    both = list(dict.fromkeys([*_entries(first), *_entries(second)]))
    if any(word not in _LEVELS for word in both):
        return [word for word in both if word != "types"]
    return "jargon" if "jargon" in both else "types"


def read_users(X: ArrayLike | Users, mask: Mask) -> Users:
    """Check X, make its typography plain and mask it. Every estimator reads text through this."""
    given = check_users(X)
    if given.has_plain_typography and mask is None:
        return given

    def read(users: Users) -> Users:
        posts = users.posts if given.has_plain_typography else plain_posts(users.posts)
        posts = posts if mask is None else _masked(posts, mask)
        return users if posts is users.posts else Users(posts, users.offsets).tidied()

    first, *rest = map_in_threads(read, given.shared_among(n_threads()))
    whole = first.followed_by(*rest) if rest else first
    return Users(whole.posts, whole.offsets, has_plain_typography=True)


def sorted_blind(users: Users) -> Users:
    """Sort each user's posts as if masked, so that the order says nothing of a type."""
    return users.sorted(_masked(users.posts, "types"))


def without_codes(text: str, *, jargon: bool = False) -> str:
    return blanked(text, code_spans(text, jargon=jargon))


def _masked(posts: pa.Array, mask: Mask) -> pa.Array:
    masks_jargon = "jargon" in _entries(mask)
    # Listed phrases go first, because one may hold a code.
    if words := tuple(word for word in _entries(mask) if word not in _LEVELS):
        posts = rewritten(posts, whole_posts(posts), partial(_pattern_of(words).sub, " "))
    if not masks_jargon:
        posts = rewritten(posts, suspect_spans(*bytes_of(posts)), without_codes)
    posts = rewritten(posts, foreign_suspects(posts), without_foreign_names)
    # Jargon goes last, or it would take "NTP" and leave a Cyrillic "Е".
    if masks_jargon:
        posts = rewritten(posts, whole_posts(posts), partial(without_codes, jargon=True))
        posts = rewritten(posts, whole_posts(posts), partial(FOREIGN_JARGON.sub, " "))
    return posts


# A letter of a script that puts spaces around its words. Korean joins particles to them.
_SPACED_LETTER = (
    r"[[\p{L}\p{M}]--[\p{Han}\p{Hangul}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=SA}]]"
)
_WORD_EDGE = f"(?!(?<={_SPACED_LETTER}){_SPACED_LETTER})"


def _pattern_of(words: tuple[str, ...]) -> regex.Pattern[str]:
    """Match any of the words or phrases, in any case, with a plural or possessive s."""
    phrases = sorted(filter(None, (plain_text(word).split() for word in words)), reverse=True)
    # In reverse order, a phrase comes before any other that it starts with.
    options = [r"[\s_-]*".join(map(regex.escape, phrase)) for phrase in phrases] or ["(?!)"]
    return regex.compile(f"(?iV1){_WORD_EDGE}(?:{'|'.join(options)})(?:'?s)?{_WORD_EDGE}")
