"""One spelling for text that differs only in how a keyboard or a program set it."""

import re
import unicodedata

import numpy as np
import pyarrow as pa

from mbtikit._core.ragged import bytes_of
from mbtikit.text._masking.spans import (
    CHARACTER_SIZES,
    CharacterSet,
    four_bytes_at,
    merged,
    rewritten,
    uncommon_characters,
)

# Soft hyphens, Arabic elongation, zero-width spaces, direction marks and emoji style selectors.
# The zero-width joiner and non-joiner stay, because they spell emoji and Persian words.
_UNSEEN = re.compile(
    "[\u00ad\u061c\u0640\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)
_KOREAN_LETTERS = map(chr, range(0x3131, 0x3164))
_TYPED_FORMS = str.maketrans(
    {
        **dict.fromkeys("‘’‚‛ʼ′‹›", "'"),
        **dict.fromkeys("“”„‟«»", '"'),
        **dict.fromkeys("‐‒–−", "-"),
        **dict.fromkeys("—―", "--"),
        **dict.fromkeys("\x85\u1680\u2028\u2029", " "),
        # NFKC turns lone letters, as in "ㅋㅋ", into parts of syllables, which nobody types.
        **{unicodedata.normalize("NFKC", letter): letter for letter in _KOREAN_LETTERS},
    }
)
# Common letters that never change, unless what follows them does: Latin, Greek, Cyrillic,
# Hebrew, Arabic, kana, Han and Hangul; and symbols and emoji.
_STABLE = CharacterSet("À-ıΑ-ώЀ-ѿא-תء-ؿف-ي─-⧿ぁ-ゖァ-ヺ一-鿿가-힣🌀-🫿")


def plain_text(text: str) -> str:
    """Return the text in NFKC, with the quotes, dashes and spaces of a typewriter."""
    # Decomposing first uncovers the elongation marks in Arabic presentation forms.
    text = unicodedata.normalize("NFC", _UNSEEN.sub("", unicodedata.normalize("NFKD", text)))
    # NFKC takes apart "´", which some keyboards offer for an apostrophe, and a common Thai vowel.
    return text.replace(" \u0301", "'").replace("\u0e4d\u0e32", "\u0e33").translate(_TYPED_FORMS)


def plain_posts(posts: pa.Array) -> pa.Array:
    """Apply `plain_text` to every post, visiting only the characters that it may change."""
    utf8, offsets = bytes_of(posts)
    places = uncommon_characters(utf8)
    if not len(places := places[~_STABLE.holds(four_bytes_at(utf8, places))]):
        return posts
    # Each span starts a character early, because an accent combines with the letter before it.
    starts = places - 1
    for _ in range(3):
        starts -= utf8[starts] & 0xC0 == 0x80
    starts = np.maximum(starts, offsets[offsets.searchsorted(places, "right") - 1])
    return rewritten(posts, merged(starts, places + CHARACTER_SIZES[utf8[places]]), plain_text)
