"""Which writing systems a model has learned, and how to leave out text in any other."""

from __future__ import annotations

import functools
import re
import string
import unicodedata
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mbtikit._core.ragged import bytes_of, strings
from mbtikit._core.users import Users
from mbtikit.text._masking.spans import starts_cyrillic_letter

# A few quotations in a script teach a model nothing about those who write in it.
_LEAST_SHARE, _LETTERS_THAT_SUFFICE = 0.01, 20_000
_ASCII_SCRIPT = "LATIN"


def scripts_in(users: Users) -> list[str]:
    """Return the scripts in which the users wrote enough to learn from."""
    letters: Counter[str] = Counter()
    for chunk in users.chunks():
        utf8 = bytes_of(chunk.posts)[0]
        letters[_ASCII_SCRIPT] += int(np.count_nonzero((utf8 | 0x20) - np.uint8(ord("a")) < 26))
        for character, count in _beyond_ascii(utf8).items():
            letters[_script_of(character)] += count
    del letters[""]
    enough = min(_LEAST_SHARE * letters.total(), _LETTERS_THAT_SUFFICE)
    return sorted(script for script, count in letters.items() if count > enough)


def readable(users: Users, scripts: list[str] | None) -> Users:
    """Remove the words in other scripts, and the posts that then have no letter left."""
    if not scripts:
        return users
    others = _beyond_ascii(bytes_of(users.posts)[0])
    unknown = "".join(each for each in others if _script_of(each) not in ("", *scripts))
    unknown += string.ascii_letters * (_ASCII_SCRIPT not in scripts)
    if not unknown:
        return users
    # Vowel marks and punctuation go with the word that they follow.
    foreign = re.compile(rf"[{unknown}]+[^\w\s]*")

    def known_part(post: str) -> str:
        kept, n_removed = foreign.subn(" ", post)
        return kept if not n_removed or _has_letter(kept) else ""

    suspect = ~np.asarray(pc.string_is_ascii(users.posts)) | (_ASCII_SCRIPT not in scripts)
    suspect[suspect] = pc.match_substring_regex(users.posts.filter(suspect), f"[{unknown}]")
    kept = strings(list(map(known_part, users.posts.filter(suspect).to_pylist())))
    return Users(pc.replace_with_mask(users.posts, suspect, kept), users.offsets).tidied()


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


def _beyond_ascii(utf8: np.ndarray) -> dict[str, int]:
    """Count each character; but Cyrillic letters, which their first byte tells, as one range."""
    if utf8.max(initial=0) < 0x80:
        return {}
    is_cyrillic = starts_cyrillic_letter(utf8)
    is_other = (utf8 >= 0x80) & ~is_cyrillic
    is_other[1:] &= ~is_cyrillic[:-1]
    text = utf8[is_other].tobytes().decode()
    found = np.unique(np.frombuffer(text.encode("utf-32-le"), np.uint32), return_counts=True)
    code_points, counts = (part.tolist() for part in found)
    cyrillic = {"Ѐ-ѿ": int(np.count_nonzero(is_cyrillic))} if is_cyrillic.any() else {}
    return dict(zip(map(chr, code_points), counts, strict=True)) | cyrillic


@functools.cache
def _script_of(characters: str) -> str:
    """Return the first word of a letter's Unicode name, such as "HANGUL"; of other signs, ""."""
    is_letter = unicodedata.category(characters[0]) in ("Lu", "Ll", "Lt", "Lo")
    return unicodedata.name(characters[0], "").partition(" ")[0] if is_letter else ""
