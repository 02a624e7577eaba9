"""Which writing systems a model has learned, and how to leave out text in any other."""

import functools
import re
import unicodedata
from collections import Counter
from itertools import pairwise

import numpy as np

from mbtikit._core.ragged import bytes_of
from mbtikit._core.users import Users
from mbtikit.text._masking import spans

# A few quotations in a script teach a model nothing about those who write in it.
_LEAST_SHARE, _LETTERS_THAT_SUFFICE = 0.01, 20_000


def scripts_in(users: Users) -> list[str]:
    """Return the scripts in which the users wrote enough to learn from."""
    totals: Counter[str] = Counter()
    for letters, count in _count_letters(users).items():
        totals[_script_of(letters)] += count
    enough = min(_LEAST_SHARE * totals.total(), _LETTERS_THAT_SUFFICE)
    return sorted(script for script, count in totals.items() if count > enough)


def readable(users: Users, scripts: list[str] | None) -> Users:
    """Remove the words in other scripts, and the posts that then have no letter left."""
    if not scripts:
        return users
    unknown = "".join(each for each in _count_letters(users) if _script_of(each) not in scripts)
    if not unknown:
        return users
    # Vowel marks and punctuation go with the word that they follow.
    foreign = re.compile(rf"[{unknown}]+[^\w\s]*")

    def known_part(post: str) -> str:
        kept = foreign.sub(" ", post)
        return kept if _has_letter(kept) else ""

    suspects = spans.whole_posts(users.posts, spans.containing(users.posts, f"[{unknown}]"))
    return Users(spans.rewritten(users.posts, suspects, known_part), users.offsets).tidied()


def is_legible(users: Users, scripts: list[str] | None) -> np.ndarray:
    """Say who wrote any letter; or, if the model has learned no script, anything at all."""
    if not scripts:
        return np.diff(users.offsets) > 0
    by_user = (users.posts[start:stop] for start, stop in pairwise(users.offsets.tolist()))
    return np.array([any(_has_letter(post.as_py()) for post in posts) for posts in by_user], bool)


def _has_letter(text: str) -> bool:
    return any(map(str.isalpha, text))


def _count_letters(users: Users) -> Counter[str]:
    """Count each letter. ASCII and Cyrillic ones need no decoding, and count as a regex's range."""
    counts: Counter[str] = Counter()
    for chunk in users.chunks():
        utf8 = bytes_of(chunk.posts)[0]
        counts["A-Za-z"] += int(np.count_nonzero((utf8 | 0x20) - np.uint8(ord("a")) < 26))
        counts["Ѐ-ѿ"] += int(np.count_nonzero(spans.starts_cyrillic_letter(utf8)))
        places = spans.uncommon_characters(utf8)
        others = spans.four_bytes_at(utf8, places) >> 8 * (4 - spans.CHARACTER_SIZES[utf8[places]])
        for number, count in zip(*np.unique_counts(others), strict=True):
            counts[int(number).to_bytes(4).lstrip(b"\0").decode()] += int(count)
    return Counter({each: count for each, count in counts.items() if count and _script_of(each)})


@functools.cache
def _script_of(letters: str) -> str:
    """Return the first word of a letter's Unicode name, such as "HANGUL"; of other signs, ""."""
    is_letter = unicodedata.category(letters[0]) in ("Lu", "Ll", "Lt", "Lo")
    return unicodedata.name(letters[0], "").partition(" ")[0] if is_letter else ""
