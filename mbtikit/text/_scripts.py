"""Which writing systems a model has learned, and how to leave out text in any other."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import compress

import numpy as np

from mbtikit._core.ragged import bytes_of, factorize
from mbtikit._core.users import Users
from mbtikit.text._masking.spans import (
    CHARACTER_SIZES,
    posts_with,
    rewritten,
    starts_cyrillic_letter,
    uncommon_characters,
    whole_posts,
)

# A few quotations in a script teach a model nothing about those who write in it.
_LEAST_SHARE, _LETTERS_THAT_SUFFICE = 0.01, 20_000
# Most letters of these scripts need no decoding: their range, and the test of a first byte.
_TOLD_BY_ONE_BYTE: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "LATIN": ("A-Za-z", lambda utf8: (utf8 | 0x20) - np.uint8(ord("a")) < 26),
    "CYRILLIC": ("Ѐ-ѿ", starts_cyrillic_letter),
}


def scripts_in(users: Users) -> list[str]:
    """Return the scripts in which the users wrote enough to learn from."""
    letters: Counter[str] = Counter()
    for chunk in users.chunks():
        utf8 = bytes_of(chunk.posts)[0]
        for script, (_, starts_letter) in _TOLD_BY_ONE_BYTE.items():
            letters[script] += int(np.count_nonzero(starts_letter(utf8)))
        for _, ids, characters in _other_characters(utf8):
            for character, count in zip(characters, np.bincount(ids).tolist(), strict=True):
                letters[_script_of(character)] += count
    del letters[""]
    enough = min(_LEAST_SHARE * letters.total(), _LETTERS_THAT_SUFFICE)
    return sorted(script for script, count in letters.items() if count > enough)


def readable(users: Users, scripts: list[str] | None) -> Users:
    """Remove the words in other scripts, and the posts that then have no letter left."""
    if not scripts:
        return users
    utf8, offsets = bytes_of(users.posts)
    unknown, is_suspect = set[str](), np.zeros(len(users.posts), bool)
    for places, ids, characters in _other_characters(utf8):
        is_unknown = [_script_of(each) not in ("", *scripts) for each in characters]
        if any(is_unknown):
            unknown.update(compress(characters, is_unknown))
            is_suspect[offsets.searchsorted(places[np.take(is_unknown, ids)], "right") - 1] = True
    for script, (letters, starts_letter) in _TOLD_BY_ONE_BYTE.items():
        if script not in scripts and (is_letter := starts_letter(utf8)).any():
            unknown.add(letters)
            is_suspect[posts_with(is_letter, offsets)] = True
    if not unknown:
        return users
    # Vowel marks and punctuation go with the word that they follow.
    foreign = re.compile(rf"[{''.join(sorted(unknown))}]+[^\w\s]*")

    def known_part(post: str) -> str:
        kept = foreign.sub(" ", post)
        return kept if _has_letter(kept) else ""

    posts = rewritten(users.posts, whole_posts(users.posts, is_suspect), known_part)
    return Users(posts, users.offsets).tidied()


def is_legible(users: Users, scripts: list[str] | None) -> np.ndarray:
    """Say who wrote any letter; or, if the model has learned no script, anything at all."""
    legible = np.diff(users.offsets) > 0
    if scripts:
        writers = np.flatnonzero(legible)
        # Nearly everyone's first post settles it.
        for user, post in zip(
            writers, users.posts.take(users.offsets[writers]).to_pylist(), strict=True
        ):
            if not _has_letter(post):
                posts = users.posts[users.offsets[user] : users.offsets[user + 1]]
                legible[user] = any(map(_has_letter, posts.to_pylist()))
    return legible


def _has_letter(text: str) -> bool:
    return any(map(str.isalpha, text))


def _other_characters(utf8: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, list[str]]]:
    """Yield where `uncommon_characters` stand, and each one's index among the distinct ones."""
    for places, four_bytes in uncommon_characters(utf8):
        ids, distinct = factorize(four_bytes >> 8 * (4 - CHARACTER_SIZES[utf8[places]]))
        yield places, ids, [n.to_bytes(4).lstrip(b"\0").decode() for n in distinct.to_pylist()]


@functools.cache
def _script_of(character: str) -> str:
    """Return the first word of a letter's Unicode name, such as "HANGUL"; of other signs, ""."""
    is_letter = unicodedata.category(character) in ("Lu", "Ll", "Lt", "Lo")
    return unicodedata.name(character, "").partition(" ")[0] if is_letter else ""
