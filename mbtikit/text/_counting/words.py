"""What a word is, in any script."""

import re
import string
from collections.abc import Callable

import numpy as np
import regex

from mbtikit._core.ragged import bytes_of
from mbtikit._core.users import Users
from mbtikit.text._counting.tokens import Tokens, translate_ascii

DEFAULT_PATTERN = r"(?u)\b\w\w+\b"
_PUNCTUATION = string.punctuation.replace("_", "").encode()
_PUNCTUATION_TO_SPACE = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))

# The regex package, unlike re, counts Arabic vowel marks and combining accents as part of a word.
WORD = regex.compile(r"\w+(?:['’]\w+)*")
# A flag, or a character with its modifiers. Not \X, which is quadratic on a run of flags.
SYMBOL = (
    r"(?:\p{Regional_Indicator}{2}|\S(?:[\p{M}\p{Emoji_Modifier}\U000e0020-\U000e007f]|\u200d\S)*)"
)
_WORDS_AND_MARKS = regex.compile(f"{WORD.pattern}|{SYMBOL}")

# Finding the words of a script without spaces takes a dictionary, so smaller units stand in: a
# Han or hiragana character, a run of katakana, and in Thai, Lao, Khmer and Burmese a letter with
# its vowels.
_UNSPACED_UNIT = (
    r"[\p{Han}\p{Hiragana}]\p{M}*|\p{Katakana}[\p{Katakana}ー]*"
    r"|\p{Logical_Order_Exception}?[\p{Line_Break=SA}&&\p{L}][\p{M}ะาำະາ]*"
)
_UNSPACED_UNITS = regex.compile(f"(?V1)({_UNSPACED_UNIT})")
_MAYBE_UNSPACED = re.compile("[^\0-\u0dff\u2000-\u2bff가-힣]")  # Thai is the first such script
_SPACED_LETTER = r"[[\p{L}\p{N}_]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]]"
_LONG_WORDS = regex.compile(rf"(?V1){_SPACED_LETTER}[{_SPACED_LETTER}\p{{M}}]+|{_UNSPACED_UNIT}")


def is_mostly_syllabic(users: Users) -> bool:
    """Say whether most of the text is Korean, Chinese or Japanese, with a syllable per character.

    Most words there have one to three characters, so longer character n-grams seldom recur.
    """
    utf8 = bytes_of(users.posts)[0]
    # Kana, Han and Hangul take three bytes, and nearly all that starts with these is one of them.
    syllables = np.count_nonzero((utf8 >= 0xE3) & (utf8 <= 0xED))
    return bool(3 * syllables > len(utf8) / 2)


def _has_spaces(text: str) -> bool:
    """Say, for speed alone, that the text is surely in a script with spaces."""
    return text.isascii() or not _MAYBE_UNSPACED.search(text)


def spaced_out(text: str) -> str:
    """Put spaces around each unit of a script that has none."""
    return text if _has_spaces(text) else " ".join(_UNSPACED_UNITS.split(text, concurrent=False))


def words_and_marks(text: str) -> list[str]:
    """Split text into words, punctuation marks and emoji."""
    # Without concurrent=False, threads would pass Python's lock to and fro at every word.
    return [text] if text.isalpha() else _WORDS_AND_MARKS.findall(text, concurrent=False)


def find_words(users: Users, pattern: str | None, lowercase: bool, *, keep_clauses: bool) -> Tokens:
    """Split users by a `token_pattern`. `keep_clauses` takes it literally in every script."""
    # Cutting at punctuation first leaves far fewer distinct tokens for the regex.
    if pattern == DEFAULT_PATTERN:
        users = translate_ascii(users, _PUNCTUATION_TO_SPACE)
    tokens = Tokens.between_spaces(users, lowercase=lowercase, marks_apart=pattern is None)
    intact = tokens.plain_words() if pattern in (None, DEFAULT_PATTERN) else None
    return tokens.split_each(_finder(pattern, keep_clauses), intact)


def _finder(pattern: str | None, keep_clauses: bool) -> Callable[[str], list[str]]:
    if not pattern:
        return words_and_marks if keep_clauses else lambda text: words_and_marks(spaced_out(text))
    if pattern == DEFAULT_PATTERN and not keep_clauses:
        return _long_words
    return re.compile(pattern).findall


def _long_words(text: str) -> list[str]:
    """Return the words of two or more characters, and the units of scripts without spaces."""
    if text.isalnum() and _has_spaces(text):
        return [text] if len(text) > 1 else []
    return _LONG_WORDS.findall(text, concurrent=False)
