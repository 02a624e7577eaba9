"""Find, in raw UTF-8, the few words that are worth searching for a type code.

This may find too much but never too little: `code_spans` has the last word. It uses no regex,
because Python's is ten times slower, and Arrow's cannot say where each match is.
"""

import string

import numpy as np

from mbtikit._core.ragged import runs_within
from mbtikit.text._masking.spans import NO_SPANS, CharacterSet, four_bytes_at, merged
from mbtikit.text._masking.type_words import (
    DISGUISES,
    MOST_SPACES_IN_A_CODE,
    SLOTS,
    WILDCARDS,
    disguised_endings,
)

# What a byte can be, as bits. The first four are the letters of a code.
_FIRST, _SECOND, _THIRD, _FOURTH, _NO_LETTER, _SPACE, _WORD_START, _DISGUISE = (
    np.uint8(1 << bit) for bit in range(8)
)
_MARGIN = b"   "
_BYTES_IN_CACHE = 500_000
_DISGUISES, _DISGUISED_ENDINGS = CharacterSet(DISGUISES), CharacterSet(disguised_endings())


def _kind_of_each_byte() -> bytes:
    kinds = np.full(256, _NO_LETTER)
    kinds[list(string.ascii_letters.encode())] = 0
    for slot, kind in zip(SLOTS, (_FIRST, _SECOND, _THIRD, _FOURTH), strict=True):
        kinds[list(f"{slot}x{slot.upper()}X".encode())] |= kind
    kinds[list(WILDCARDS.encode())] |= _FOURTH
    kinds[list(b" \t\n")] |= _SPACE | _WORD_START
    kinds[ord("\r")] |= _SPACE  # with the line feed after it, it is only one space
    for low, high in zip(_DISGUISES.lows >> 24, _DISGUISES.highs >> 24, strict=True):
        # An invisible character may stand between a space and a letter.
        kinds[low : high + 1] |= _DISGUISE | _SPACE
    # These bytes start no character, but may end a wide or no-break space.
    kinds[0x80:0xC0] = _NO_LETTER | _SPACE
    return kinds.tobytes()


_KINDS = _kind_of_each_byte()


def suspect_spans(utf8: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the (2, n) starts and stops of separate runs of whole words, each within a post."""
    parts = []
    for run in runs_within(np.diff(offsets), _BYTES_IN_CACHE):
        start, stop = offsets[run.start], offsets[run.stop]
        parts.append(start + _spans(utf8[start:stop], offsets[run.start : run.stop + 1] - start))
    return np.concatenate([NO_SPANS, *parts], axis=1)


def _spans(utf8: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    padded = bytearray().join([_MARGIN, utf8.data, _MARGIN])
    kinds = np.frombuffer(padded.translate(_KINDS), np.uint8)
    unpadded = kinds[len(_MARGIN) :]
    unpadded[offsets] |= _WORD_START
    places = _has(unpadded, _FOURTH | _DISGUISE).nonzero()[0]
    ends_code, is_spaced = _code_endings(*(kinds[shift:].take(places) for shift in range(6)))
    characters = four_bytes_at(utf8, places)
    suspect = ends_code | _DISGUISES.holds(characters)
    if not len(places := places[suspect]):
        return NO_SPANS
    is_spaced = is_spaced[suspect] | _DISGUISED_ENDINGS.holds(characters[suspect])
    words = _has(unpadded, _WORD_START).nonzero()[0]
    last = words.searchsorted(places, "right") - 1
    first = np.maximum(last - MOST_SPACES_IN_A_CODE * is_spaced, 0)
    starts = np.maximum(words[first], offsets[offsets.searchsorted(places, "right") - 1])
    return merged(starts, words[last + 1])


def _has(kinds: np.ndarray, any_of: np.uint8) -> np.ndarray:
    return (kinds & any_of) != 0


def _code_endings(
    first: np.ndarray,
    second: np.ndarray,
    third: np.ndarray,
    fourth: np.ndarray,
    after: np.ndarray,
    later: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Given the kinds of six bytes in a row, say if `fourth` may end a code, and a spaced one.

    Codes are sought from their end, because J and P are rare. Going back from there, the letters
    fit a code either all the way, or up to whatever parts them; then the word must end, too.
    """
    fits_third = _has(third, _THIRD)
    fits_second = fits_third & _has(second, _SECOND)
    is_whole = fits_second & _has(first, _FIRST)
    parting = np.where(fits_second, first, np.where(fits_third, second, third))
    edge, is_wildcard = _NO_LETTER | _WORD_START, _has(fourth, _NO_LETTER)
    ends_word = _has(after, edge) | (_has(after, _SECOND) & _has(later, edge))
    is_parted = _has(parting, _NO_LETTER) & (ends_word | is_wildcard)
    is_spaced = _has(parting, _SPACE)
    # A code with wildcards has no spaces, and a disguise in it makes the word a suspect anyway.
    is_parted &= ~(is_wildcard & is_spaced)
    # Before two wildcards, a code has no space and no other letter, as "a **bold**" does.
    leads_on = _has(second, _SECOND | _THIRD | _NO_LETTER) & ~_has(second, _SPACE)
    is_parted &= leads_on | ~(is_wildcard & _has(third, _FOURTH))
    is_spaced &= is_parted
    return _has(fourth, _FOURTH) & (is_whole | is_parted), is_spaced
